#ifndef KILN_FARM_SERVER_CONCLUSION_H_
#define KILN_FARM_SERVER_CONCLUSION_H_

#include <filesystem>

#include "absl/status/status.h"
#include "farm/store/lab_store.h"

// What a job keeps of its report.
namespace kiln::farm {

// Gives `job` the verdict, policy and result of the report in `directory`, and
// stores the figures that make it usable as a baseline.
absl::Status ReadConclusion(LabStore& store,
                            const std::filesystem::path& directory, Job& job);

// Adds the policy and result to the closed jobs that an earlier Kiln stored,
// and stores again any figures that were damaged. No verdict changes.
absl::Status BackfillConclusions(
    LabStore& store, const std::filesystem::path& reports_directory);

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_CONCLUSION_H_
