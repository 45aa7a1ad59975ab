#ifndef KILN_FARM_LAB_ORDERS_H_
#define KILN_FARM_LAB_ORDERS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "farm/protocol/lab.pb.h"

// The rules on orders that clients and controllers both apply.
namespace kiln::farm {

// The value of Order.baseline that names a schedule's latest PASS.
inline constexpr std::string_view kLastPassBaseline = "last-pass";

std::map<std::string, BoardStatus> GetBoardsByName(const LabStatus& status);

// Such as "20270104-171500-9f3a2c".
std::string NewJobId(absl::Time now);

// Whether `board` has the order's tags and runner. A board that was never
// reached may have any runner.
bool MatchesOrder(const BoardStatus& board, const Order& order);

// Refuses an order that `boards`, keyed by name, could never fill.
absl::Status CheckOrder(const std::map<std::string, BoardStatus>& boards,
                        const Order& order);

// The same, counting only the boards that meet the order's requirements, which
// AdmitJob (fit.h) may relax. Returns warnings for the user.
absl::StatusOr<std::vector<std::string>> AdmitOrder(
    const std::map<std::string, BoardStatus>& boards, Order& order);

}  // namespace kiln::farm

#endif  // KILN_FARM_LAB_ORDERS_H_
