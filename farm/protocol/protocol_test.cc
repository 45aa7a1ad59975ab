#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "base/testing.h"
#include "farm/protocol/histogram.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

TEST(Histogram, StaysWithinABucketOfSortedSamples) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> latency(8, 3);
  std::vector<int64_t> samples;
  Histogram total;
  for (int windows = 0; windows < 20; ++windows) {
    Histogram window;
    for (int i = 0; i < 500; ++i) {
      window.Add(samples.emplace_back(latency(random)));
    }
    ASSERT_THAT(total.Merge(window.ToProto()), IsOk());
  }
  std::ranges::sort(samples);
  EXPECT_EQ(total.count(), samples.size());
  EXPECT_EQ(total.Quantile(1), samples.back());
  for (const double fraction : {0.001, 0.1, 0.5, 0.99, 0.999}) {
    const int64_t exact = samples[std::ceil(fraction * samples.size()) - 1];
    EXPECT_GE(total.Quantile(fraction), exact);
    EXPECT_LE(total.Quantile(fraction), exact * 1.008);
    const int64_t top = total.Quantile(fraction);
    EXPECT_EQ(total.CountAbove(top),
              samples.end() - std::ranges::upper_bound(samples, top));
  }
}

TEST(Histogram, KeepsItsStoredNumbering) {
  Histogram histogram;
  for (const int64_t value : {255, 256, 257, 1'000'000}) histogram.Add(value);
  Latencies stored = histogram.ToProto();
  EXPECT_THAT(stored.buckets(), testing::ElementsAre(255, 256, 1780));
  EXPECT_THAT(stored.counts(), testing::ElementsAre(1, 2, 1));
  stored.set_buckets(0, 100'000);
  EXPECT_THAT(histogram.Merge(stored), FailsWith("damaged"));
}

TEST(Histogram, KeepsTheSlowestFrames) {
  Window window;
  for (const int latency : {5, 9, 1, 7, 8, 2}) {
    FrameSample frame;
    frame.set_latency_us(latency);
    KeepSlowest(frame, 2, *window.mutable_slowest());
  }
  ASSERT_EQ(window.slowest_size(), 2);
  EXPECT_EQ(window.slowest(0).latency_us(), 9);
  EXPECT_EQ(window.slowest(1).latency_us(), 8);
}

TEST(Text, ReadsAndWrites) {
  EXPECT_EQ(Printable("相机\xff\x1b[0m\n"), "相机\uFFFD [0m ");
  EXPECT_EQ(Must(ParseDuration("1h30m")), absl::Minutes(90));
  for (const char* bad : {"60", "3d", "-1s", "inf", ""}) {
    EXPECT_THAT(ParseDuration(bad), FailsWith("like 60s"));
  }
  EXPECT_EQ(DurationText(59.4), "59.4 s");
  EXPECT_EQ(DurationText(750), "12 min 30 s");
  EXPECT_EQ(DurationText(72 * 3600 - 1), "72 h");
  EXPECT_EQ(NumberText(1200), "1200");
  EXPECT_EQ(NumberText(0.012345), "0.0123");
  EXPECT_EQ(NumberText(-1e-9), "0");
}

}  // namespace
}  // namespace kiln::farm
