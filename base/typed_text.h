#ifndef KILN_BASE_TYPED_TEXT_H_
#define KILN_BASE_TYPED_TEXT_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Help with files that people type.
namespace kiln {

struct TextLine {
  // From 1.
  int number = 0;
  std::string text;
};

// The lines of a UTF-8 file that are not blank, trimmed, with no byte order
// mark.
absl::StatusOr<std::vector<TextLine>> ReadLines(
    const std::filesystem::path& path);

// An error that names the nearest of `known`, unless `key` is among them.
absl::Status CheckKey(std::string_view key, std::span<const std::string> known);

}  // namespace kiln

#endif  // KILN_BASE_TYPED_TEXT_H_
