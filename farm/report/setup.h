#ifndef KILN_FARM_REPORT_SETUP_H_
#define KILN_FARM_REPORT_SETUP_H_

#include <optional>
#include <string>
#include <vector>

#include "farm/analysis/baseline.pb.h"

namespace kiln::farm {

// One fact about what a run tested, for display and for comparison.
struct SetupItem {
  // Its stable name in JSON.
  std::string id;
  std::string title;
  // Absent if the evidence does not record it, and empty if there was none.
  std::optional<std::string> text;
  // May be empty.
  std::string sha256;
};

// Gives the same items in the same order for every run.
std::vector<SetupItem> DescribeSetup(const Baseline& run);

// Such as "camera 1.2". Empty if it has neither a name nor a version.
std::string FormatRelease(const Release& release);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_SETUP_H_
