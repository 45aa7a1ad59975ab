#include "cli/resource_exhaustion.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <new>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include "cli/command.h"

// Nothing here allocates.
namespace kiln::cli {
namespace {

constexpr int kExhaustionStatus = std::to_underlying(ExitStatus::kBadInput);
constexpr std::string_view kOutOfMemory = "out of memory";
// More than a thread's default stack.
constexpr size_t kProbeBytes = size_t{16} << 20;

std::terminate_handler default_terminate_handler = nullptr;

void WriteError(std::string_view text) {
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
}

rlim_t GetLimit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool HasMemoryLimit() {
  return GetLimit(RLIMIT_AS) != RLIM_INFINITY ||
         GetLimit(RLIMIT_DATA) != RLIM_INFINITY;
}

void WriteLimit(int resource, std::string_view flag, rlim_t unit) {
  const rlim_t limit = GetLimit(resource);
  if (limit == RLIM_INFINITY) return;
  std::array<char, 24> digits{};
  const char* end =
      std::to_chars(digits.begin(), digits.end(), limit / unit).ptr;
  WriteError("; ulimit ");
  WriteError(flag);
  WriteError(" is ");
  WriteError({digits.data(), end});
}

// Returns in the first thread only.
void ReportExhaustion(std::string_view cause) {
  static std::atomic<bool> reported = false;
  static thread_local bool is_reporting = false;
  // Removing unfinished files ran out of memory too.
  if (std::exchange(is_reporting, true)) _exit(kExhaustionStatus);
  if (reported.exchange(true)) {
    // The first thread may need a lock that this one holds.
    sleep(2);
    _exit(kExhaustionStatus);
  }
  WriteError("kiln: ");
  WriteError(cause);
  WriteLimit(RLIMIT_AS, "-v", 1024);
  WriteLimit(RLIMIT_DATA, "-d", 1024);
  if (cause != kOutOfMemory) WriteLimit(RLIMIT_NPROC, "-u", 1);
  WriteError("; raise the limit, or lower --threads\n");
}

[[noreturn]] void ExitWithCause(std::string_view cause) {
  ReportExhaustion(cause);
  // Removes unfinished files; see base/interrupt.cc.
  std::quick_exit(kExhaustionStatus);
}

// Libraries that call malloc or pthread_create report a failure in their own
// ways: by another exception, by abort, or by using the null pointer.
bool IsAddressSpaceExhausted() {
  if (!HasMemoryLimit()) return false;
  if (errno == ENOMEM) return true;
  void* probe = mmap(nullptr, kProbeBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) return true;
  munmap(probe, kProbeBytes);
  return false;
}

[[noreturn]] void HandleTerminate() {
  const bool exhausted = IsAddressSpaceExhausted();
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    ExitWithCause(kOutOfMemory);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again)
      ExitWithCause("cannot start a thread");
  } catch (
      ...) {  // NOLINT(bugprone-empty-catch): the default handler names it.
  }
  if (exhausted) ExitWithCause(kOutOfMemory);
  default_terminate_handler();
  std::abort();
}

void HandleCrashSignal(int number) {
  if (IsAddressSpaceExhausted()) {
    ReportExhaustion(kOutOfMemory);
    _exit(kExhaustionStatus);
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void ExitOnResourceExhaustion() {
  // Rather than bad_alloc, which a library may catch and blame on its input.
  std::set_new_handler([] { ExitWithCause(kOutOfMemory); });
  default_terminate_handler = std::set_terminate(HandleTerminate);
  if (!HasMemoryLimit()) return;
  // The main thread's stack can fail to grow.
  static std::array<char, size_t{64} << 10> signal_stack;
  const stack_t stack = {.ss_sp = signal_stack.data(),
                         .ss_size = signal_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = HandleCrashSignal;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGABRT, SIGSEGV})
    sigaction(number, &action, nullptr);
}

}  // namespace kiln::cli
