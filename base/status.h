#ifndef KILN_BASE_STATUS_H_
#define KILN_BASE_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define KILN_RETURN_IF_ERROR(expression)                        \
  do {                                                          \
    if (::absl::Status failure = (expression); !failure.ok()) { \
      return failure;                                           \
    }                                                           \
  } while (false)

#define KILN_ASSIGN_OR_RETURN(target, expression)                     \
  KILN_ASSIGN_OR_RETURN_IMPL(KILN_JOIN(result_, __COUNTER__), target, \
                             expression)

#define KILN_ASSIGN_OR_RETURN_IMPL(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return std::move(result).status();         \
  target = *std::move(result)

#define KILN_JOIN(a, b) KILN_JOIN_IMPL(a, b)
#define KILN_JOIN_IMPL(a, b) a##b

// Returns an InvalidArgument error made of the other arguments unless
// `condition` holds.
#define KILN_REQUIRE(condition, ...)                       \
  do {                                                     \
    if (!(condition)) return ::kiln::Invalid(__VA_ARGS__); \
  } while (false)

namespace kiln {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "`subject`: " before an error's message, to name its file, node or key.
inline absl::Status About(std::string_view subject,
                          const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(subject, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> About(std::string_view subject, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return About(subject, result.status());
}

}  // namespace kiln

#endif  // KILN_BASE_STATUS_H_
