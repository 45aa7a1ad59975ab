#ifndef KILN_RUNTIME_EXECUTOR_MEMORY_H_
#define KILN_RUNTIME_EXECUTOR_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace kiln {

// Zeroed pages, with the slack that kernels may read after them.
class Memory {
 public:
  Memory() = default;
  static absl::StatusOr<Memory> Allocate(int64_t bytes);

  std::byte* data() const { return pages_.get(); }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(std::byte* pages) const;
  };

  std::unique_ptr<std::byte, Unmap> pages_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_EXECUTOR_MEMORY_H_
