#ifndef KILN_BASE_FILE_H_
#define KILN_BASE_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

// Protobuf's limit, and so the limit on a model.
inline constexpr int64_t kMaxFileBytes = (int64_t{1} << 31) - 1;

// Reads a whole regular file. Errors name it.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     int64_t max_bytes = kMaxFileBytes);

// Replaces `path` in one step, making its folder if need be: a failure or a
// crash leaves the old contents. Errors name it.
absl::Status WriteFile(const std::filesystem::path& path,
                       std::string_view contents);

}  // namespace kiln

#endif  // KILN_BASE_FILE_H_
