#include "compiler/prune/front.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <utility>

#include "base/status.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/edit.h"
#include "runtime/model.h"
#include "runtime/session.h"

namespace kiln {
namespace {

constexpr int64_t kMaxBytes = int64_t{1} << 30;
constexpr int64_t kMaxSamples = 1000;

int64_t PeakBytes(const Graph& graph) {
  const std::vector<int> last = LastUses(graph);
  std::vector<int64_t> freed(graph.nodes.size() + 1);
  int64_t live = 0;
  const auto make = [&](ValueId id) {
    if (last[id] < 0) return;
    live += graph.values[id].bytes();
    freed[last[id]] += graph.values[id].bytes();
  };
  for (const ValueId id : graph.inputs) make(id);
  int64_t peak = std::max<int64_t>(live, 1);
  for (int i = 0; i < graph.nodes.size(); ++i) {
    make(graph.nodes[i].output);
    peak = std::max(peak, live -= freed[i]);
  }
  return peak;
}

}  // namespace

absl::StatusOr<Front> Front::Start(const Graph& graph,
                                   const Calibration& calibration,
                                   ThreadPool& pool) {
  Front front(pool);
  front.live_.resize(std::min(
      {calibration.count, kMaxSamples, kMaxBytes / PeakBytes(graph) + 1}));
  KILN_RETURN_IF_ERROR(pool.RunChecked(
      front.samples(), [&](int64_t sample, int) -> absl::Status {
        KILN_ASSIGN_OR_RETURN(
            std::vector<Tensor> inputs,
            calibration.load(sample * calibration.count / front.samples()));
        KILN_REQUIRE(inputs.size() == graph.inputs.size(),
                     "a calibration sample needs a tensor for each input");
        for (int i = 0; i < inputs.size(); ++i)
          front.live_[sample][graph.inputs[i]] = std::move(inputs[i]);
        return absl::OkStatus();
      }));
  return front;
}

absl::Status Front::Advance(const Graph& graph, int node) {
  const std::vector<int> last = LastUses(graph);
  std::vector<ValueId> wanted;
  for (int i = position_; i < node; ++i) {
    if (last[graph.nodes[i].output] >= node)
      wanted.push_back(graph.nodes[i].output);
  }
  KILN_ASSIGN_OR_RETURN(std::vector<Values> made,
                        Foresee(graph, wanted, samples()));
  for (int64_t sample = 0; sample < samples(); ++sample) {
    std::erase_if(live_[sample],
                  [&](const auto& entry) { return last[entry.first] < node; });
    live_[sample].merge(made[sample]);
  }
  position_ = node;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Front::Values>> Front::Foresee(
    const Graph& graph, const std::vector<ValueId>& wanted,
    int64_t count) const {
  Graph rest = {.values = graph.values,
                .nodes = {graph.nodes.begin() + position_, graph.nodes.end()}};
  for (const auto& [id, tensor] : live_[0]) rest.inputs.push_back(id);
  const std::vector<int> producers = Producers(rest);
  std::ranges::copy_if(wanted, std::back_inserter(rest.outputs),
                       [&](ValueId id) { return producers[id] >= 0; });
  const std::vector<ValueId> outputs = rest.outputs;
  std::vector<Values> made(std::min(count, samples()));
  if (outputs.empty()) return made;

  RemoveUnused(rest);
  KILN_ASSIGN_OR_RETURN(const std::string bytes, Emit(std::move(rest)));
  KILN_ASSIGN_OR_RETURN(const auto model, Model::FromBytes(bytes));
  std::vector<std::unique_ptr<Session>> sessions(pool_->threads());
  KILN_RETURN_IF_ERROR(pool_->RunChecked(
      made.size(), [&](int64_t sample, int thread) -> absl::Status {
        std::unique_ptr<Session>& session = sessions[thread];
        if (!session) {
          KILN_ASSIGN_OR_RETURN(session, Session::Create(model));
        }
        std::vector<TensorView> inputs;
        for (const auto& [id, tensor] : live_[sample])
          inputs.push_back(tensor.view());
        KILN_RETURN_IF_ERROR(session->Run(inputs));
        for (int i = 0; i < outputs.size(); ++i)
          made[sample].emplace(outputs[i], session->outputs()[i]);
        return absl::OkStatus();
      }));
  return made;
}

}  // namespace kiln
