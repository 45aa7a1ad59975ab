#ifndef KILN_FARM_REPORT_EVIDENCE_H_
#define KILN_FARM_REPORT_EVIDENCE_H_

#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "farm/analysis/gates.h"
#include "farm/analysis/policy.h"
#include "farm/protocol/run.pb.h"
#include "farm/store/store.h"

namespace kiln::farm {

// Paths within a report's folder.
inline constexpr char kEvidenceFolder[] = "evidence";
inline constexpr char kDatabaseFile[] = "evidence/soak.db";

// Writes all of the evidence but the database, in the format that `rules`
// judge.
absl::Status WriteEvidence(const std::filesystem::path& folder, Run run,
                           const Policy& policy, std::string_view model,
                           Rules rules = Rules::kCurrent);

absl::Status WriteBaseline(const std::filesystem::path& folder,
                           Baseline baseline);

struct Evidence {
  Run run;
  Policy policy;
  Assessment assessment;
  std::optional<Baseline> baseline;
  // The edition that `assessment` follows.
  Rules rules = Rules::kCurrent;
  // If that is an earlier one: the same evidence under the current edition.
  std::optional<Assessment> current_assessment;
};

// The run as a baseline, all but its seal.
Baseline DescribeAsBaseline(const Evidence& evidence);

absl::StatusOr<Evidence> ReadEvidence(const std::filesystem::path& folder);

absl::StatusOr<SoakSummary> Summarize(const Soak& soak, const Store& store);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_EVIDENCE_H_
