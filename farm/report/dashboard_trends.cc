#include "farm/report/dashboard_trends.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "farm/lab/job_labels.h"

namespace kiln::farm {
namespace {

constexpr size_t kMaxTrendCount = 8;
constexpr size_t kMaxTrendRuns = 60;
constexpr size_t kMaxDateLabels = 4;

using TrendRuns = std::span<const Job* const>;
// Each is a run's index and a value.
using TrendPoints = std::vector<std::array<double, 2>>;
using FigureReader = std::function<std::optional<double>(const JobResult&)>;

struct TrendLine {
  std::string name;
  FigureReader read;
};

// Runs are comparable if their titles are equal. A schedule's failure has no
// result, and joins its schedule's trend.
std::string GetTrendTitle(const Job& job) {
  if (!job.schedule().empty()) return "Schedule " + job.schedule();
  const Order& order = job.order();
  return absl::StrCat(order.model_name(), order.tags().empty() ? "" : " on ",
                      absl::StrJoin(order.tags(), ", "),
                      order.runner() == "kiln" ? "" : " with " + order.runner(),
                      job.result().simulated() ? " (simulated)" : "");
}

TrendPoints CollectPoints(TrendRuns runs, const FigureReader& read) {
  TrendPoints points;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (const std::optional<double> value = read(runs[i]->result()))
      points.push_back({static_cast<double>(i), *value});
  }
  return points;
}

// Each run has a column of equal width, with its points in the middle.
double GetColumnCenter(double index, TrendRuns runs) {
  return 100 * (index + 0.5) / static_cast<double>(runs.size());
}

// Dots, or else a line that breaks at the runs without a value.
std::string MakeTrendPath(const TrendPoints& points, TrendRuns runs,
                          const Scale& y, bool dots) {
  std::string path;
  double previous_index = -2;
  for (const auto& [index, value] : points) {
    const bool joined = std::exchange(previous_index, index) == index - 1;
    absl::StrAppendFormat(&path, "%s%.1f %.1f%s", joined && !dots ? "L" : "M",
                          10 * GetColumnCenter(index, runs), y.Y(value),
                          dots ? "h0" : "");
  }
  return path;
}

void AddRunAxis(TrendRuns runs, Chart& chart) {
  const size_t label_step = (runs.size() - 1) / kMaxDateLabels + 1;
  const double width = 100.0 / static_cast<double>(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    const Job& job = *runs[i];
    const double center = GetColumnCenter(static_cast<double>(i), runs);
    if ((runs.size() - 1 - i) % label_step == 0)
      chart.ticks.push_back({center, job.submitted().substr(0, 10)});
    if (job.verdict() != "PASS") {
      chart.shades.push_back({center - width / 2, width,
                              job.verdict() == "FAIL" ? "gap" : "phase"});
    }
  }
}

// The first line gets a dot for each run, whose style gives its policy.
void AddTrendChart(std::string title, double min_span,
                   const std::vector<TrendLine>& lines, TrendRuns runs,
                   std::vector<Chart>& charts) {
  std::vector<double> values;
  for (const TrendLine& line : lines) {
    for (const auto& [index, value] : CollectPoints(runs, line.read))
      values.push_back(value);
  }
  if (values.empty()) return;
  const auto [low, high] = std::ranges::minmax(values);
  const Scale y = min_span > 0 ? Scale::Around(low, high, min_span)
                               : Scale::FromZero(low, high);
  Chart chart = {.title = std::move(title), .levels = y.Levels()};
  AddRunAxis(runs, chart);
  for (const TrendLine& line : lines) {
    chart.series.push_back(
        {line.name, chart.series.empty() ? "s0 thin" : "s1 thin",
         MakeTrendPath(CollectPoints(runs, line.read), runs, y, false)});
  }
  // By whether it is a release, and then by policy.
  std::map<std::pair<bool, std::string>, TrendPoints> dots;
  for (const auto& point : CollectPoints(runs, lines[0].read)) {
    const Job& job = *runs[static_cast<size_t>(point[0])];
    dots[{job.order().policy().release() && !job.result().simulated(),
          DescribePolicy(job)}]
        .push_back(point);
  }
  for (const auto& [policy, points] : dots) {
    chart.series.push_back({policy.second,
                            policy.first ? "dots large s3" : "dots large s5",
                            MakeTrendPath(points, runs, y, true)});
  }
  charts.push_back(std::move(chart));
}

Trend DrawTrend(std::string title, TrendRuns runs) {
  Trend trend = {std::move(title), static_cast<int>(runs.size())};
  // Scores by another metric than the latest are left out.
  std::string metric;
  for (const Job* job : runs) {
    if (job->result().has_score()) metric = job->result().metric();
  }
  const auto get_if = [](bool present, double value) {
    return present ? std::optional(value) : std::nullopt;
  };
  const auto read_score = [&](const JobResult& result) {
    return get_if(result.has_score() && result.metric() == metric,
                  100 * result.score());
  };
  const auto read_p50 = [&](const JobResult& result) {
    return get_if(result.has_p50_ms(), result.p50_ms());
  };
  const auto read_p99 = [&](const JobResult& result) {
    return get_if(result.has_p99_ms(), result.p99_ms());
  };
  const auto read_celsius = [&](const JobResult& result) {
    return get_if(result.has_peak_celsius(), result.peak_celsius());
  };
  AddTrendChart(absl::StrCat("Score (", metric, "), points"), 2,
                {{"", read_score}}, runs, trend.charts);
  AddTrendChart("Latency, ms", 0, {{"p50", read_p50}, {"p99", read_p99}}, runs,
                trend.charts);
  AddTrendChart("Peak temperature, °C", 10, {{"", read_celsius}}, runs,
                trend.charts);
  return trend;
}

}  // namespace

std::vector<Trend> DrawTrends(const LabStatus& lab) {
  std::vector<const Job*> jobs;
  for (const Job& job : lab.jobs()) {
    if (job.state() == Job::DONE &&
        (job.has_result() || !job.schedule().empty())) {
      jobs.push_back(&job);
    }
  }
  std::ranges::sort(jobs, std::greater(), &Job::id);
  std::vector<std::string> titles;
  std::map<std::string, std::vector<const Job*>> groups;
  for (const Job* job : jobs) {
    const std::string title = GetTrendTitle(*job);
    std::vector<const Job*>& runs = groups[title];
    if (runs.empty()) titles.push_back(title);
    if (runs.size() < kMaxTrendRuns) runs.insert(runs.begin(), job);
  }
  std::vector<Trend> trends;
  for (const std::string& title : titles) {
    if (groups[title].size() < 2 || trends.size() == kMaxTrendCount) continue;
    Trend trend = DrawTrend(title, groups[title]);
    if (!trend.charts.empty()) trends.push_back(std::move(trend));
  }
  return trends;
}

}  // namespace kiln::farm
