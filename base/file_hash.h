#ifndef KILN_BASE_FILE_HASH_H_
#define KILN_BASE_FILE_HASH_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace kiln {

// Sha256 of a regular file, read in blocks so that its size does not matter.
// Errors name it.
absl::StatusOr<std::string> Sha256OfFile(const std::filesystem::path& path);

}  // namespace kiln

#endif  // KILN_BASE_FILE_HASH_H_
