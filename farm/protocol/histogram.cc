#include "farm/protocol/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/status.h"

namespace kiln::farm {
namespace {

constexpr int kSteps = 128;
constexpr int64_t kLargest = (int64_t{1} << 36) - 1;  // 19 hours.
constexpr uint64_t kMaxFrames = uint64_t{1} << 53;

int Bucket(int64_t microseconds) {
  const uint64_t value = std::clamp<int64_t>(microseconds, 0, kLargest);
  const int shift = std::max<int>(0, std::bit_width(value) - 8);
  return shift * kSteps + static_cast<int>(value >> shift);
}

}  // namespace

Histogram::Histogram() : counts_(Bucket(kLargest) + 1) {}

void Histogram::Add(int64_t microseconds) {
  ++counts_[Bucket(microseconds)];
  ++count_;
  max_ = std::max(max_, microseconds);
}

absl::Status Histogram::Merge(const Latencies& stored) {
  KILN_REQUIRE(stored.buckets_size() == stored.counts_size(),
               "a latency histogram is damaged");
  for (int i = 0; i < stored.buckets_size(); ++i) {
    KILN_REQUIRE(stored.buckets(i) < counts_.size() &&
                     stored.counts(i) <= kMaxFrames - count_,
                 "a latency histogram is damaged");
    counts_[stored.buckets(i)] += stored.counts(i);
    count_ += stored.counts(i);
  }
  max_ = std::max(max_, stored.max_us());
  return absl::OkStatus();
}

void Histogram::Clear() {
  std::ranges::fill(counts_, 0);
  count_ = max_ = 0;
}

Latencies Histogram::ToProto() const {
  Latencies stored;
  for (int bucket = 0; bucket < counts_.size(); ++bucket) {
    if (counts_[bucket] == 0) continue;
    stored.add_buckets(bucket);
    stored.add_counts(counts_[bucket]);
  }
  stored.set_max_us(max_);
  return stored;
}

int64_t Histogram::Top(int bucket) const {
  const int shift = std::max(0, bucket / kSteps - 1);
  return std::min(max_, (int64_t{bucket - shift * kSteps + 1} << shift) - 1);
}

int64_t Histogram::Quantile(double fraction) const {
  const double rank = std::max(1.0, std::ceil(fraction * count_));
  int64_t seen = 0;
  for (int bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (seen >= rank) return Top(bucket);
  }
  return 0;
}

int64_t Histogram::CountAbove(int64_t microseconds) const {
  int64_t above = 0;
  for (int bucket = Bucket(microseconds); bucket < counts_.size(); ++bucket) {
    if (Top(bucket) > microseconds) above += counts_[bucket];
  }
  return above;
}

void KeepSlowest(const FrameSample& frame, int limit,
                 google::protobuf::RepeatedPtrField<FrameSample>& slowest) {
  if (slowest.size() < limit) {
    *slowest.Add() = frame;
  } else if (frame.latency_us() > slowest[limit - 1].latency_us()) {
    slowest[limit - 1] = frame;
  }
  for (int i = slowest.size() - 1;
       i > 0 && slowest[i].latency_us() > slowest[i - 1].latency_us(); --i) {
    slowest.SwapElements(i, i - 1);
  }
}

}  // namespace kiln::farm
