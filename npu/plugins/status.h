#ifndef KILN_NPU_PLUGINS_STATUS_H_
#define KILN_NPU_PLUGINS_STATUS_H_

#include <sstream>
#include <string>

// A board builds this directory with its own compiler, as old as GCC 10. So it
// uses only the C++20 that GCC 10 has, and no library but the vendor's.
namespace kiln::plugins {

struct [[nodiscard]] Status {
  bool ok() const { return message.empty(); }

  std::string message;
};

template <typename... Parts>
Status MakeError(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  return {message.str()};
}

}  // namespace kiln::plugins

#define PLUGIN_REQUIRE(condition, ...)                                \
  do {                                                                \
    if (!(condition)) return ::kiln::plugins::MakeError(__VA_ARGS__); \
  } while (false)

#define PLUGIN_RETURN_IF_ERROR(expression)                             \
  do {                                                                 \
    if (::kiln::plugins::Status status_ = (expression); !status_.ok()) \
      return status_;                                                  \
  } while (false)

#endif  // KILN_NPU_PLUGINS_STATUS_H_
