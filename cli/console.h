#ifndef KILN_CLI_CONSOLE_H_
#define KILN_CLI_CONSOLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "workflow/callbacks.h"

// Both print functions replace control characters and end the line.
namespace kiln::cli {

void PrintToStdout(std::string_view text);
void PrintToStderr(std::string_view text);

// Prints a warning that precedes the command's callbacks, and remembers it for
// a command that writes a report.
void PrintStartupWarning(std::string_view text);
std::vector<std::string> GetStartupWarnings();

// Notes go to standard error, and so does a progress bar if it is a terminal.
Callbacks MakeConsoleCallbacks();

}  // namespace kiln::cli

#endif  // KILN_CLI_CONSOLE_H_
