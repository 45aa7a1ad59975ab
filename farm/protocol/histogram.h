#ifndef KILN_FARM_PROTOCOL_HISTOGRAM_H_
#define KILN_FARM_PROTOCOL_HISTOGRAM_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "farm/protocol/soak.pb.h"

namespace kiln::farm {

// Counts latencies in fixed memory. Under 256 microseconds each value has a
// bucket of its own; above, each doubling has 128, so none is wider than 0.8%.
// The numbering is stored in evidence.
class Histogram {
 public:
  Histogram();

  void Add(int64_t microseconds);
  absl::Status Merge(const Latencies& stored);
  void Clear();
  Latencies ToProto() const;

  int64_t count() const { return count_; }
  int64_t max() const { return max_; }
  // The nearest-rank quantile, rounded up to its bucket's top. Zero if empty.
  int64_t Quantile(double fraction) const;
  // Counts the whole bucket that straddles the threshold as above it.
  int64_t CountAbove(int64_t microseconds) const;

 private:
  int64_t Top(int bucket) const;

  std::vector<int64_t> counts_;
  int64_t count_ = 0;
  int64_t max_ = 0;
};

// Keeps the `limit` slowest frames, slowest first.
void KeepSlowest(const FrameSample& frame, int limit,
                 google::protobuf::RepeatedPtrField<FrameSample>& slowest);

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_HISTOGRAM_H_
