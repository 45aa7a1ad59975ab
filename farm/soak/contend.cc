#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "base/thread_pool.h"
#include "farm/soak/soak_child.h"

namespace kiln::farm {
namespace {

[[noreturn]] void CopyForever(size_t half) {
  std::vector<char> memory(2 * half, 1);
  while (true) {
    std::memcpy(memory.data() + half, memory.data(), half);
    // Or the copy could be left out.
    asm volatile("" : : "r"(memory.data()) : "memory");
  }
}

}  // namespace

void Contend(std::string_view kind) {
  const int cpus = AvailableCpus();
  // Either well within the first cache, or, in all, well past the last.
  const size_t half =
      kind == "cpu" ? 1 << 10 : std::max((64 << 20) / cpus, 4 << 20);
  for (int i = 1; i < cpus; ++i) std::thread(CopyForever, half).detach();
  CopyForever(half);
}

}  // namespace kiln::farm
