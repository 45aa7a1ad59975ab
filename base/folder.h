#ifndef KILN_BASE_FOLDER_H_
#define KILN_BASE_FOLDER_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kiln {

// The name's ending in lower case, such as ".jpg".
std::string Ending(const std::filesystem::path& path);

// Unlike std::filesystem's, these never throw.
bool IsFolder(const std::filesystem::path& path);
bool Exists(const std::filesystem::path& path);
bool SameFile(const std::filesystem::path& a, const std::filesystem::path& b);

// The wanted files in a folder and all folders below it, sorted. Follows links;
// passes over names that start with a dot.
absl::StatusOr<std::vector<std::filesystem::path>> ListFiles(
    const std::filesystem::path& folder,
    absl::FunctionRef<bool(const std::filesystem::path&)> wanted);

}  // namespace kiln

#endif  // KILN_BASE_FOLDER_H_
