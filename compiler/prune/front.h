#ifndef KILN_COMPILER_PRUNE_FRONT_H_
#define KILN_COMPILER_PRUNE_FRONT_H_

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "compiler/quantize/options.h"
#include "runtime/format/graph.h"

namespace kiln {

// Calibration samples, all halted before the same node of a float graph.
class Front {
 public:
  using Values = std::map<ValueId, Tensor>;

  // Takes as many samples as fit in a fixed budget of memory, evenly spread.
  static absl::StatusOr<Front> Start(const Graph& graph,
                                     const Calibration& calibration,
                                     ThreadPool& pool);

  ThreadPool& pool() const { return *pool_; }
  int64_t samples() const { return live_.size(); }
  const Tensor& at(int64_t sample, ValueId id) const {
    return live_[sample].at(id);
  }

  // Runs up to, and not including, `node`. The graph's weights may differ from
  // call to call.
  absl::Status Advance(const Graph& graph, int node);

  // What the first `count` samples would give for those of `wanted` that lie
  // ahead. The front stays where it is.
  absl::StatusOr<std::vector<Values>> Foresee(
      const Graph& graph, const std::vector<ValueId>& wanted,
      int64_t count) const;

 private:
  explicit Front(ThreadPool& pool) : pool_(&pool) {}

  ThreadPool* pool_;
  int position_ = 0;
  std::vector<Values> live_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_PRUNE_FRONT_H_
