#ifndef KILN_FARM_REPORT_COLLECT_H_
#define KILN_FARM_REPORT_COLLECT_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/analysis/baseline.pb.h"
#include "farm/analysis/verdict.h"
#include "farm/protocol/lab_api.h"

namespace kiln::farm {

struct CollectOptions {
  // From ReadBaseline (report.h): adds the gates on regressions from it.
  std::optional<Baseline> baseline;
  // Shown to the user since the job was submitted.
  std::vector<std::string> warnings;
};

// Fetches the evidence of a job whose soaks have ended into an empty folder,
// and writes its report there.
absl::StatusOr<Outcome> CollectReport(LabApi& lab, const Job& job,
                                      const std::filesystem::path& folder,
                                      const CollectOptions& options = {});

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_COLLECT_H_
