#include "farm/lab/orders.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/limits.h"
#include "farm/transport/access.h"

namespace kiln::farm {

std::map<std::string, BoardStatus> GetBoardsByName(const LabStatus& status) {
  std::map<std::string, BoardStatus> boards;
  for (const BoardStatus& board : status.boards()) boards[board.name()] = board;
  return boards;
}

std::string NewJobId(absl::Time now) {
  return absl::FormatTime("%Y%m%d-%H%M%S-", now, absl::UTCTimeZone()) +
         RandomHex(3);
}

bool MatchesOrder(const BoardStatus& board, const Order& order) {
  const auto& runners = board.health().description().runners();
  return (runners.empty() || std::ranges::contains(runners, order.runner())) &&
         std::ranges::all_of(order.tags(), [&](const std::string& tag) {
           return tag == board.name() ||
                  std::ranges::contains(board.tags(), tag);
         });
}

absl::Status CheckOrder(const std::map<std::string, BoardStatus>& boards,
                        const Order& order) {
  KILN_REQUIRE(order.board_count() >= 1 && order.board_count() <= kMaxBoards,
               "--board-count must be from 1 to ", kMaxBoards);
  KILN_REQUIRE(order.tags_size() <= 32, "--boards takes at most 32 tags");
  for (const std::string& tag : order.tags()) {
    KILN_RETURN_IF_ERROR(CheckName("tag", tag));
  }
  const int match_count = std::ranges::count_if(boards, [&](const auto& each) {
    return MatchesOrder(each.second, order);
  });
  KILN_REQUIRE(match_count >= order.board_count(), "the lab has ", match_count,
               match_count == 1 ? " board" : " boards", " with the runner ",
               order.runner(), order.tags().empty() ? "" : " and the tags ",
               absl::StrJoin(order.tags(), ","), ", and the job needs ",
               order.board_count(), "; see `kiln farm boards`");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> AdmitOrder(
    const std::map<std::string, BoardStatus>& boards, Order& order) {
  KILN_RETURN_IF_ERROR(CheckOrder(boards, order));
  if (!order.has_requirements()) return std::vector<std::string>();
  std::map<std::string, Description> candidates;
  for (const auto& [name, board] : boards) {
    if (MatchesOrder(board, order))
      candidates[name] = board.health().description();
  }
  return AdmitJob(candidates, order.board_count(),
                  *order.mutable_requirements());
}

}  // namespace kiln::farm
