#include "runtime/arithmetic/indexed.h"

#include <array>

#include "runtime/format/indexed_shapes.h"
#include "runtime/kernels/steps.h"

namespace kiln {
namespace {

class IndexedStep final : public Step {
 public:
  IndexedStep(const Site& site, std::vector<ValueId> ids,
              const std::vector<Shape>& strides)
      : ids_(std::move(ids)),
        loop_(site.graph, site.node, strides),
        scratch_(Reserve(loop_.scratch_size() * sizeof(int32_t))) {}

  void Run(const Frame& frame) const override {
    std::array<std::byte*, kMaxIndexedInputs + 1> data;
    for (size_t n = 0; n < ids_.size(); ++n) data[n] = frame.addresses[ids_[n]];
    frame.pool.Run(loop_.tasks(), [&](int64_t task, int thread) {
      loop_.Run(task, std::span(data).first(ids_.size()),
                At<int32_t>(frame.scratch[thread], scratch_));
    });
  }

 private:
  std::vector<ValueId> ids_;
  IndexedLoop loop_;
  int64_t scratch_;
};

}  // namespace

std::unique_ptr<Step> MakeIndexed(const Site& site) {
  std::vector<ValueId> ids = site.node.inputs;
  ids.push_back(site.node.output);
  std::vector<Shape> strides;
  for (const ValueId id : ids) strides.push_back(site.layouts[id].strides);
  return std::make_unique<IndexedStep>(site, ids, strides);
}

}  // namespace kiln
