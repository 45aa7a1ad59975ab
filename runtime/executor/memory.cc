#include "runtime/executor/memory.h"

#include <sys/mman.h>

#include "absl/strings/str_cat.h"
#include "runtime/simd/kernels.h"

namespace kiln {

absl::StatusOr<Memory> Memory::Allocate(int64_t bytes) {
  const size_t size = bytes + simd::kSlack;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot allocate ", bytes >> 20, " MiB for the model's tensors"));
  }
  // Fewer TLB misses where the kernel agrees; harmless where it does not.
  madvise(pages, size, MADV_HUGEPAGE);
  Memory memory;
  memory.pages_ = {static_cast<std::byte*>(pages), Unmap{size}};
  return memory;
}

void Memory::Unmap::operator()(std::byte* pages) const { munmap(pages, bytes); }

}  // namespace kiln
