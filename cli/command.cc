#include "cli/command.h"

#include <cstdlib>
#include <deque>
#include <iostream>
#include <system_error>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/flags/command_line.h"
#include "cli/config.h"

namespace kiln::cli {
namespace {

// A subcommand with its parameters declared.
struct DeclaredCommand {
  Command command;
  bool json = false;
  std::filesystem::path config;
};

// Gives the parameters that the command line left out their values in `path`.
absl::Status ApplyConfig(const std::filesystem::path& path,
                         const std::deque<DeclaredCommand>& commands,
                         Parameters& parameters) {
  // One file may serve several commands.
  std::vector<std::string> known_keys;
  for (const DeclaredCommand& declared : commands) {
    for (const Parameter& parameter : declared.command.parameters)
      known_keys.push_back(parameter.GetKey());
  }
  KILN_ASSIGN_OR_RETURN(const Config config, ReadConfig(path, known_keys));
  if (!config.unused_keys.empty()) {
    PrintStartupWarning(absl::StrCat(path.string(),
                                     ": these keys have no meaning for Kiln: ",
                                     absl::StrJoin(config.unused_keys, ", ")));
  }
  for (Parameter& parameter : parameters) {
    const auto found = config.flags.find(parameter.GetKey());
    if (found == config.flags.end() || parameter.given) continue;
    KILN_RETURN_IF_ERROR(About(
        path.string(), parameter.Parse(found->second, path.parent_path())));
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitStatus> ParseAndRun(std::span<const Subcommand> subcommands,
                                       int argc, char** argv) {
  std::deque<DeclaredCommand> commands;
  std::vector<CommandSpec> specs;
  for (const auto& [name, summary, example, make] : subcommands) {
    DeclaredCommand& declared =
        commands.emplace_back(make ? make() : Command());
    specs.push_back({name, summary, example});
    if (make == nullptr) continue;
    Parameters& parameters = declared.command.parameters;
    parameters.Add("--json", &declared.json,
                   "Print one JSON object on standard output");
    parameters.Add("--config", &declared.config,
                   "A YAML file of flags; the command line wins");
    specs.back().parameters = &parameters;
  }
  const CommandSpec program = {
      "kiln",
      "Takes a vision model from a training export to a signed-off release.",
      "kiln compile yolo11n.onnx --calib images -o yolo11n.kiln"};
  KILN_ASSIGN_OR_RETURN(const CommandSpec* spec,
                        ParseCommandLine(program, specs, argc, argv));
  if (spec == nullptr) return ExitStatus::kDone;
  const DeclaredCommand& selected = commands[spec - specs.data()];
  if (!selected.config.empty()) {
    KILN_RETURN_IF_ERROR(
        ApplyConfig(selected.config, commands, *spec->parameters));
  }
  const absl::Status required = spec->parameters->CheckRequired();
  KILN_REQUIRE(required.ok(), required.message(), "; see kiln ", spec->name,
               " --help");
  KILN_ASSIGN_OR_RETURN(const ExitStatus exit_status,
                        selected.command.run(selected.json));
  KILN_REQUIRE(std::cout.flush(), "cannot write to standard output");
  return exit_status;
}

// Bazel starts programs in a directory of its own. A program that it started
// may have moved on since, and passed the variable down.
void RestoreWorkingDirectory() {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code ignored;
  if (directory != nullptr &&
      std::filesystem::current_path(ignored).parent_path().filename() ==
          "kiln.runfiles") {
    std::filesystem::current_path(directory, ignored);
  }
}

}  // namespace

ExitStatus Dispatch(std::span<const Subcommand> subcommands, int argc,
                    char** argv) {
  RestoreWorkingDirectory();
  const absl::StatusOr<ExitStatus> result =
      ParseAndRun(subcommands, argc, argv);
  if (result.ok()) return *result;
  PrintToStderr(absl::StrCat(
      "kiln: ", absl::StrReplaceAll(result.status().message(), {{"\n", " "}})));
  return absl::IsUnavailable(result.status()) ? ExitStatus::kLabFault
                                              : ExitStatus::kBadInput;
}

}  // namespace kiln::cli
