#include "farm/client/tables.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "farm/lab/job_labels.h"
#include "farm/lab/orders.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using absl::StrCat;
using Row = std::vector<std::string>;

size_t Width(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string Table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] + 2 - Width(row[i]), ' ');
    absl::StrAppend(&text, Printable(absl::StripTrailingAsciiWhitespace(line)),
                    "\n");
  }
  return text;
}

std::string Quantity(Sensor::Kind kind, std::optional<float> value) {
  if (!value) return "-";
  switch (kind) {
    case Sensor::TEMPERATURE:
      return NumberText(*value) + " °C";
    case Sensor::CLOCK:
      return NumberText(*value) + " MHz";
    case Sensor::RUNNER_MEMORY:
    case Sensor::AVAILABLE_MEMORY:
    case Sensor::POOL_MEMORY:
    case Sensor::FREE_CMA_MEMORY:
    case Sensor::PROCESS_MEMORY:
    case Sensor::PAGE_CACHE:
      return NumberText(*value) + " MiB";
    case Sensor::ACCELERATOR_LOAD:
    case Sensor::OTHER_CPU_LOAD:
      return NumberText(*value) + "%";
    case Sensor::POWER:
      return NumberText(*value) + " W";
    case Sensor::CACHE_MISSES:
      return NumberText(*value) + " M/s";
    case Sensor::THROTTLE:
    case Sensor::UNDER_VOLTAGE:
      return *value > 0 ? "yes" : "no";
    default:
      return NumberText(*value);
  }
}

std::optional<float> Reading(const Description& description, int sensor) {
  if (!description.readings().contains(sensor)) return std::nullopt;
  return description.readings().at(sensor);
}

std::string Highest(const Description& description, Sensor::Kind kind) {
  std::optional<float> highest;
  for (int i = 0; i < description.board().sensors_size(); ++i) {
    if (description.board().sensors(i).kind() == kind)
      highest = std::max(highest, Reading(description, i));
  }
  return Quantity(kind, highest);
}

std::string Remarks(const BoardStatus& board) {
  Row remarks = {board.job(), board.quarantine(), board.health().trouble(),
                 board.health().description().board().simulation()};
  std::erase(remarks, "");
  return absl::StrJoin(remarks, "; ");
}

std::string Soaked(const LabStatus& status, const Job& job) {
  const std::string whole = DurationText(job.order().duration_us() / 1e6);
  std::optional<int64_t> least;
  for (const BoardStatus& board : status.boards()) {
    if (board.job() == job.id())
      least = std::min(least.value_or(INT64_MAX), board.health().soaked_us());
  }
  return least ? StrCat(DurationText(*least / 1e6), " of ", whole) : whole;
}

}  // namespace

std::string BoardState(const BoardStatus& board) {
  if (!board.quarantine().empty()) return "quarantined";
  if (!board.health().online()) return "offline";
  return board.job().empty() ? "idle" : "busy";
}

std::string BoardTable(const LabStatus& status) {
  if (status.boards().empty()) return "The lab has no boards; see lab.yaml.";
  std::vector<Row> rows = {{"BOARD", "STATE", "TAGS", "HOTTEST", "CLOCK", "NPU",
                            "THROTTLED", "POWER", "FREE", ""}};
  for (const BoardStatus& board : status.boards()) {
    Row& row = rows.emplace_back(
        Row{board.name(), BoardState(board), absl::StrJoin(board.tags(), ",")});
    for (const Sensor::Kind kind :
         {Sensor::TEMPERATURE, Sensor::CLOCK, Sensor::ACCELERATOR_LOAD,
          Sensor::THROTTLE, Sensor::POWER, Sensor::AVAILABLE_MEMORY}) {
      row.push_back(Highest(board.health().description(), kind));
    }
    row.push_back(Remarks(board));
  }
  return Table(rows);
}

std::string BoardDetails(const BoardStatus& board) {
  const Description& description = board.health().description();
  const auto& facts = description.board().facts();
  std::vector<Row> rows = {
      {board.name(), BoardState(board) + " " + Remarks(board)},
      {"tags", absl::StrJoin(board.tags(), ",")},
      {"runners", absl::StrJoin(description.runners(), ",")},
      {"model", description.model_sha256()},
      {"previous model", description.previous_model_sha256()}};
  for (const auto& [name, value] :
       std::map<std::string, std::string>(facts.begin(), facts.end())) {
    rows.push_back({name, value});
  }
  for (int i = 0; i < description.board().sensors_size(); ++i) {
    const Sensor& sensor = description.board().sensors(i);
    rows.push_back(
        {sensor.name(), Quantity(sensor.kind(), Reading(description, i))});
  }
  return Table(rows);
}

std::string JobTable(const LabStatus& status) {
  std::vector<Row> rows = {{"JOB", "MODEL", "STATE", "PRIORITY", "BOARDS",
                            "SOAK", "VERDICT", "POLICY"}};
  const auto boards = GetBoardsByName(status);
  Row causes;
  if (!status.trouble().empty()) causes.push_back(status.trouble());
  for (const Job& job : status.jobs()) {
    const bool one = job.slots_size() == 1 && !job.slots(0).board().empty();
    rows.push_back({job.id(), job.order().model_name(),
                    absl::AsciiStrToLower(Job::State_Name(job.state())) +
                        (job.cancelled() ? ", cancelled" : "") +
                        (job.removal() == Job::NOT_REMOVED ? "" : ", removed"),
                    StrCat(job.order().priority()),
                    one ? job.slots(0).board() : StrCat(job.slots_size()),
                    Soaked(status, job), job.verdict(), DescribePolicy(job)});
    // A board may have lost a sensor, or left the lab, since the submission.
    if (job.state() == Job::QUEUED && !boards.empty()) {
      Order order = job.order();
      if (const auto admitted = AdmitOrder(boards, order); !admitted.ok()) {
        causes.push_back(
            StrCat(job.id(), ": ", Printable(admitted.status().message())));
      }
    }
    if (!job.cause().empty())
      causes.push_back(StrCat(job.id(), ": ", Printable(job.cause())));
    for (const Slot& slot : job.slots()) {
      if (!slot.lab_fault().empty())
        causes.push_back(StrCat(slot.soak_id(), ": ", slot.lab_fault()));
    }
  }
  return (status.jobs().empty() ? "The lab has no jobs.\n" : Table(rows)) +
         absl::StrJoin(causes, "\n");
}

std::string ScheduleTable(const LabStatus& status) {
  if (status.schedules().empty()) return "The lab has no schedules.";
  std::vector<Row> rows = {
      {"SCHEDULE", "CRON", "MODEL", "NEXT", "LAST JOB", ""}};
  for (const Schedule& each : status.schedules()) {
    rows.push_back({each.name(), each.cron(), each.order().model_name(),
                    TimeText(absl::FromUnixSeconds(each.next())),
                    each.last_job(), each.trouble()});
  }
  return Table(rows);
}

}  // namespace kiln::farm
