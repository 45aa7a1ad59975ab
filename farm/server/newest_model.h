#ifndef KILN_FARM_SERVER_NEWEST_MODEL_H_
#define KILN_FARM_SERVER_NEWEST_MODEL_H_

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

// Choosing the model of a schedule that lab.yaml declares.
namespace kiln::farm {

// The most recently modified file that `pattern` matches, as glob(7) does. A
// directory stands for its .onnx files. A relative pattern starts at `root`.
absl::StatusOr<std::filesystem::path> FindNewestModel(
    const std::filesystem::path& root, const std::string& pattern);

// A text that changes whenever the file is written or replaced.
absl::StatusOr<std::string> GetFileVersion(const std::filesystem::path& file);

// Waits until `file` has kept one version for `settle_time`, and no process
// that this one may inspect has it open for writing. Returns that version.
// Cancelled if `stop` is requested.
absl::StatusOr<std::string> WaitUntilComplete(const std::filesystem::path& file,
                                              absl::Duration settle_time,
                                              absl::Duration timeout,
                                              const std::stop_token& stop);

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_NEWEST_MODEL_H_
