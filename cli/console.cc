#include "cli/console.h"

#include <iostream>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "base/terminal/progress_bar.h"

namespace kiln::cli {
namespace {

// Names and paths come from files, and must not drive the terminal.
void WriteText(std::ostream& stream, std::string_view text) {
  EraseProgressBar();
  std::string plain(text);
  for (char& letter : plain) {
    if (absl::ascii_iscntrl(letter) && letter != '\n' && letter != '\t')
      letter = '?';
  }
  if (!plain.empty() && plain.back() != '\n') plain += '\n';
  stream << plain << std::flush;
}

std::vector<std::string>& GetStartupWarningList() {
  static absl::NoDestructor<std::vector<std::string>> warnings;
  return *warnings;
}

}  // namespace

void PrintToStdout(std::string_view text) { WriteText(std::cout, text); }

void PrintToStderr(std::string_view text) { WriteText(std::cerr, text); }

void PrintStartupWarning(std::string_view text) {
  PrintToStderr(text);
  GetStartupWarningList().emplace_back(text);
}

std::vector<std::string> GetStartupWarnings() {
  return GetStartupWarningList();
}

Callbacks MakeConsoleCallbacks() {
  return {.progress = MakeProgressBar(), .note = PrintToStderr};
}

}  // namespace kiln::cli
