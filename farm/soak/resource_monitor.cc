#include "farm/soak/resource_monitor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

#include "base/status.h"

namespace kiln::farm {
namespace {

constexpr char kDescriptorDirectory[] = "/proc/self/fd";
constexpr char kThreadDirectory[] = "/proc/self/task";

std::optional<int64_t> CountEntries(const char* directory) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(directory, error);
  if (error) return std::nullopt;
  return std::distance(entries, {});
}

// Whether the process can open as many descriptors as a subprocess needs.
bool HasSpareDescriptors() {
  std::vector<int> descriptors;
  bool exhausted = false;
  while (descriptors.size() < 8) {
    const int descriptor = open("/", O_PATH | O_CLOEXEC);
    if (descriptor < 0) {
      exhausted = errno == EMFILE;
      break;
    }
    descriptors.push_back(descriptor);
  }
  for (const int descriptor : descriptors) close(descriptor);
  return !exhausted;
}

// Commits no memory, so only RLIMIT_AS and vm.max_map_count can fail it.
bool HasSpareAddressSpace() {
  constexpr size_t kBytes = size_t{16} << 20;
  void* address = mmap(nullptr, kBytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address != MAP_FAILED && munmap(address, kBytes) == 0;
}

absl::Status CheckGrowth(std::string_view resource, const char* directory,
                         std::optional<int64_t> initial_count,
                         int64_t max_growth) {
  const std::optional<int64_t> count = CountEntries(directory);
  if (!count || !initial_count) return absl::OkStatus();
  KILN_REQUIRE(*count - *initial_count <= max_growth, "the runner leaks ",
               resource, ": the process has ", *count, ", and had ",
               *initial_count, " after loading the model");
  return absl::OkStatus();
}

}  // namespace

ResourceMonitor::ResourceMonitor()
    : initial_descriptor_count_(CountEntries(kDescriptorDirectory)),
      initial_thread_count_(CountEntries(kThreadDirectory)),
      had_spare_address_space_(HasSpareAddressSpace()) {}

absl::Status ResourceMonitor::CheckForLeaks() const {
  KILN_REQUIRE(HasSpareDescriptors(),
               "the runner has used up the process's file descriptors: ",
               std::generic_category().message(EMFILE));
  KILN_REQUIRE(!had_spare_address_space_ || HasSpareAddressSpace(),
               "the runner has used up the process's address space: ",
               std::generic_category().message(ENOMEM));
  KILN_RETURN_IF_ERROR(CheckGrowth("file descriptors", kDescriptorDirectory,
                                   initial_descriptor_count_, kMaxGrowth));
  // A runtime may start a thread for each CPU on first use.
  return CheckGrowth("threads", kThreadDirectory, initial_thread_count_,
                     kMaxGrowth + sysconf(_SC_NPROCESSORS_CONF));
}

absl::Status ResourceMonitor::AttributeError(const absl::Status& error) const {
  if (error.ok() || absl::IsInvalidArgument(error)) return error;
  const absl::Status cause = CheckForLeaks();
  if (cause.ok()) return error;
  return Invalid(cause.message(), "; then ", error.message());
}

}  // namespace kiln::farm
