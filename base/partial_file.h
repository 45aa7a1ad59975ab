#ifndef KILN_BASE_PARTIAL_FILE_H_
#define KILN_BASE_PARTIAL_FILE_H_

#include <filesystem>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

// A hidden file that takes a path's place in one step once it is whole, and is
// otherwise removed.
class PartialFile {
 public:
  // Makes the folder if need be. Errors name `target`.
  static absl::StatusOr<std::unique_ptr<PartialFile>> Create(
      const std::filesystem::path& target);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  // Write through either.
  int descriptor() const { return descriptor_; }
  const std::filesystem::path& path() const { return partial_; }

  absl::Status Commit();

 private:
  PartialFile() = default;

  std::filesystem::path given_, target_, partial_;
  int descriptor_ = -1;
};

}  // namespace kiln

#endif  // KILN_BASE_PARTIAL_FILE_H_
