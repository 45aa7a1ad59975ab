#include "farm/server/metrics.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "farm/protocol/histogram.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using Labels = std::vector<std::pair<std::string_view, std::string>>;

// The format wants all of a metric's samples together.
class Gauges {
 public:
  void Add(std::string_view name, std::string_view help, const Labels& labels,
           double value) {
    std::string& text = texts_[name];
    if (text.empty()) {
      absl::StrAppend(&text, "# HELP ", name, " ", help, "\n# TYPE ", name,
                      " gauge\n");
    }
    const auto write = [](std::string* out, const auto& label) {
      absl::StrAppend(out, label.first, "=\"",
                      absl::StrReplaceAll(Printable(label.second),
                                          {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
    };
    absl::StrAppend(&text, name, "{", absl::StrJoin(labels, ",", write), "} ",
                    value, "\n");
  }

  std::string Text() const {
    std::string all;
    for (const auto& [name, text] : texts_) all += text;
    return all;
  }

 private:
  std::map<std::string_view, std::string> texts_;
};

void AddBoard(const BoardStatus& board, Gauges& gauges) {
  const Labels labels = {{"board", board.name()}};
  const Description& description = board.health().description();
  gauges.Add("kiln_board_online", "Whether it passed its last check.", labels,
             board.health().online());
  gauges.Add("kiln_board_leased", "Whether a job has it.", labels,
             !board.job().empty());
  gauges.Add("kiln_board_quarantined", "Whether it is kept from jobs.", labels,
             !board.quarantine().empty());
  gauges.Add("kiln_board_simulated", "Whether any of it is not real.", labels,
             description.board().simulated());
  gauges.Add("kiln_board_faults", "Lab faults in a row.", labels,
             board.faults());
  for (int i = 0; i < description.board().sensors_size(); ++i) {
    if (!description.readings().contains(i)) continue;
    const Sensor& sensor = description.board().sensors(i);
    gauges.Add(
        "kiln_board_sensor", "A reading, in the unit of its kind.",
        {labels[0],
         {"sensor", sensor.name()},
         {"kind", absl::AsciiStrToLower(Sensor::Kind_Name(sensor.kind()))}},
        description.readings().at(i));
  }
}

// "job" is a label of Prometheus's own.
absl::Status AddSoak(const BoardStatus& board, const Store& records,
                     Gauges& gauges) {
  const Labels labels = {{"board", board.name()}, {"run", board.job()}};
  gauges.Add("kiln_soak_done_seconds", "How much of its duration is done.",
             labels, board.health().soaked_us() / 1e6);
  KILN_ASSIGN_OR_RETURN(const Store::Tail tail,
                        records.ReadTail(board.soak_id()));
  KILN_ASSIGN_OR_RETURN(
      const Records last,
      records.Read(board.soak_id(), std::max<int64_t>(0, tail.sequence - 1)));
  if (last.empty() || !last[0].has_window()) return absl::OkStatus();
  const Window& window = last[0].window();
  Histogram latencies;
  KILN_RETURN_IF_ERROR(latencies.Merge(window.latencies()));
  gauges.Add("kiln_soak_frames_per_second", "In the last window.", labels,
             latencies.count() * 1e6 / (window.end_us() - window.start_us()));
  for (const double quantile : {0.5, 0.99, 1.0}) {
    gauges.Add("kiln_soak_latency_seconds", "In the last window.",
               {labels[0], labels[1], {"quantile", absl::StrCat(quantile)}},
               latencies.Quantile(quantile) / 1e6);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Metrics(const LabStore& store) {
  KILN_ASSIGN_OR_RETURN(const LabState state, store.ReadState());
  Gauges gauges;
  for (const auto& [name, board] : state.boards) {
    AddBoard(board, gauges);
    if (board.soak_id().empty()) continue;
    KILN_RETURN_IF_ERROR(AddSoak(board, store.records(), gauges));
  }
  for (const Job::State each : {Job::QUEUED, Job::RUNNING, Job::REPORTING}) {
    gauges.Add("kiln_jobs", "Open jobs.",
               {{"state", absl::AsciiStrToLower(Job::State_Name(each))}},
               std::ranges::count_if(state.jobs, [&](const auto& job) {
                 return job.second.state() == each;
               }));
  }
  return gauges.Text();
}

}  // namespace kiln::farm
