#include "farm/mutation/trial.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <system_error>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status.h"
#include "farm/mutation/model.h"
#include "nlohmann/json.hpp"

namespace kiln::mutation {
namespace {

constexpr int kCalibrationImageCount = 64;

// Enough for a healthy model's interval to fit the release policy's budget.
int GetEvaluationImageCount(Task task) {
  return task == Task::kDetector ? 150 : 600;
}

// The high half keeps runs apart from the training and oracle seeds.
uint64_t CombineSeed(std::string_view kind_name, int seed) {
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(kind_name));
  return uint64_t{checksum} << 32 | static_cast<uint32_t>(seed);
}

// Makes a .kiln file claim `claimed_source` in place of `actual_source`, as if
// the compiler had damaged the weights. Kiln refuses a file of another source
// before it measures anything.
absl::Status ReplaceSourceHash(const std::filesystem::path& artifact,
                               const std::filesystem::path& actual_source,
                               const std::filesystem::path& claimed_source) {
  constexpr int kChecksumOffset = 12;
  constexpr int kBodyOffset = 24;
  KILN_ASSIGN_OR_RETURN(const std::string actual, ReadFile(actual_source));
  KILN_ASSIGN_OR_RETURN(const std::string claimed, ReadFile(claimed_source));
  KILN_ASSIGN_OR_RETURN(std::string bytes, ReadFile(artifact));
  KILN_REQUIRE(
      absl::StrReplaceAll({{Sha256(actual), Sha256(claimed)}}, &bytes) > 0,
      artifact.string(), ": lacks the SHA-256 of ", actual_source.string());
  const auto checksum = static_cast<uint32_t>(
      absl::ComputeCrc32c(std::string_view(bytes).substr(kBodyOffset)));
  std::memcpy(&bytes[kChecksumOffset], &checksum, sizeof(checksum));
  return WriteFile(artifact, bytes);
}

absl::Status ReadReport(const std::string& text, Outcome& outcome) try {
  const nlohmann::json report = nlohmann::json::parse(text);
  std::vector<std::string> causes;
  const auto add_cause = [&](const std::string& cause) {
    if (!cause.empty() && !std::ranges::contains(causes, cause))
      causes.push_back(cause);
  };
  int undecided_count = 0;
  bool lacks_real_hardware = false;
  add_cause(report.at("cause"));
  for (const nlohmann::json& gate : report.at("gates")) {
    if (gate.at("verdict") == "PASS") continue;
    ++undecided_count;
    lacks_real_hardware |= gate.at("id") == "real_hardware";
    add_cause(gate.at("cause"));
  }
  for (const nlohmann::json& board : report.at("boards")) {
    add_cause(board.at("lab_fault"));
    outcome.simulation = board.at("simulation");
  }
  if (outcome.verdict == "INCONCLUSIVE" && lacks_real_hardware &&
      undecided_count == 1) {
    outcome.verdict = "PASS";
  }
  outcome.is_simulated = report.at("simulated");
  outcome.explanation = absl::StrJoin(causes, " | ");
  return absl::OkStatus();
} catch (const nlohmann::json::exception& exception) {
  return Invalid("report.json: ", exception.what());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Fixture>> Fixture::Create(Programs programs) {
  for (auto* path : {&programs.kiln, &programs.agent, &programs.runner}) {
    std::error_code error;
    std::filesystem::path resolved = canonical(*path, error);
    KILN_REQUIRE(!error, path->string(), ": ", error.message());
    *path = std::move(resolved);
  }
  return std::make_unique<Fixture>(std::move(programs), TrainNetwork());
}

Trial::Trial(const Fixture& fixture, std::string_view kind_name, int seed,
             const std::filesystem::path& directory)
    : fixture_(fixture),
      seed_(seed),
      task_(seed % 2 == 0 ? Task::kDetector : Task::kClassifier),
      directory_(directory),
      random_(CombineSeed(kind_name, seed)),
      lab_(fixture.programs, directory / "lab") {
  inputs_.calibration_cells = DrawCells(task_, kCalibrationImageCount, random_);
  inputs_.evaluation_cells =
      DrawCells(task_, GetEvaluationImageCount(task_), random_);
}

void Trial::UseUntaggedSource() {
  inputs_.source_has_metadata = false;
  inputs_.flags.append_range(Arguments{
      "--preset", task_ == Task::kDetector ? "yolo" : "yolo-classify"});
  inputs_.name_order.resize(kClassCount);
  std::ranges::iota(inputs_.name_order, 0);
}

void Trial::UseRunner() {
  inputs_.artifact_network = network();
  inputs_.uses_runner = inputs_.uses_lab = true;
}

absl::Status Trial::PrepareArtifact() {
  if (!inputs_.artifact_network) {
    command_.append_range(Arguments{"--calib", directory_ / "c"});
    return absl::OkStatus();
  }
  if (inputs_.uses_runner) {
    const std::filesystem::path artifact = directory_ / "model.bin";
    command_.append_range(
        Arguments{"--artifact", artifact, "--runner", kRunnerName});
    return WriteRunnerModel(*inputs_.artifact_network, task_, artifact);
  }
  const std::filesystem::path source = directory_ / "copy/model.onnx";
  const std::filesystem::path artifact = directory_ / "model.kiln";
  command_.append_range(Arguments{"--artifact", artifact});
  KILN_RETURN_IF_ERROR(WriteOnnxModel(*inputs_.artifact_network, task_,
                                      /*has_metadata=*/true, source));
  KILN_ASSIGN_OR_RETURN(
      Process compiler,
      Process::Start({fixture_.programs.kiln, "compile", source, "--calib",
                      directory_ / "c", "--threads", "1", "-o", artifact},
                     directory_ / "compile.log"));
  KILN_ASSIGN_OR_RETURN(const int exit_status, compiler.WaitForExit());
  KILN_REQUIRE(exit_status == 0, "kiln compile failed: ", compiler.ReadLog());
  return ReplaceSourceHash(artifact, source, directory_ / "model.onnx");
}

// File names here must match no pattern of a cause, since errors quote them.
absl::Status Trial::Prepare() {
  const std::filesystem::path source = directory_ / "model.onnx";
  KILN_RETURN_IF_ERROR(
      WriteOnnxModel(network(), task_, inputs_.source_has_metadata, source));
  KILN_RETURN_IF_ERROR(
      WriteImages(task_, inputs_.calibration_cells, directory_ / "c"));
  KILN_ASSIGN_OR_RETURN(
      const std::filesystem::path data,
      WriteDataset(task_, inputs_.evaluation_cells, directory_ / "val",
                   inputs_.has_unique_bytes));
  command_ = {fixture_.programs.kiln,
              "qualify",
              source,
              "--data",
              data,
              "--duration",
              absl::StrCat(absl::ToInt64Seconds(inputs_.duration), "s"),
              "--threads",
              "1",
              "-o",
              directory_ / "out"};
  command_.append_range(inputs_.flags);
  KILN_RETURN_IF_ERROR(PrepareArtifact());
  if (!inputs_.name_order.empty()) {
    std::string names;
    for (const int label : inputs_.name_order)
      absl::StrAppend(&names, GetClassName(label), "\n");
    KILN_RETURN_IF_ERROR(WriteFile(directory_ / "names.txt", names));
    command_.append_range(Arguments{"--names", directory_ / "names.txt"});
  }
  if (inputs_.uses_lab) {
    KILN_RETURN_IF_ERROR(lab_.Start());
    command_.append_range(lab_.GetClientFlags());
  }
  return WriteFile(directory_ / "command.txt",
                   absl::StrJoin(command_, " ") + "\n");
}

absl::Status Trial::Start() {
  start_time_ = Uptime();
  KILN_ASSIGN_OR_RETURN(process_,
                        Process::Start(command_, directory_ / "qualify.log"));
  return absl::OkStatus();
}

absl::StatusOr<bool> Trial::WaitWhileRunning(
    std::string_view subject, absl::FunctionRef<bool()> condition) {
  bool holds = false;
  KILN_RETURN_IF_ERROR(WaitUntil(subject, [&] {
    holds = condition();
    return holds || !process_ || !process_->IsRunning();
  }));
  return holds;
}

absl::StatusOr<bool> Trial::RunToFrame(int frame_index) {
  RunnerState& state = lab_.runner_state();
  state.breakpoint = frame_index;
  return WaitWhileRunning("the runner's breakpoint", [&] {
    return state.reached_breakpoint == frame_index;
  });
}

absl::StatusOr<Outcome> Trial::Finish() {
  if (!process_) return absl::FailedPreconditionError("Start was not called");
  Process& process = *process_;
  if (inputs_.uses_lab) lab_.runner_state().breakpoint = -1;
  KILN_ASSIGN_OR_RETURN(const int exit_status, process.WaitForExit());
  Outcome outcome = {.verdict = exit_status == 0   ? "PASS"
                                : exit_status == 1 ? "FAIL"
                                : exit_status == 3 ? "INCONCLUSIVE"
                                                   : "ERROR",
                     .elapsed = Uptime() - start_time_};
  if (const auto report = ReadFile(directory_ / "out/report.json");
      report.ok()) {
    KILN_RETURN_IF_ERROR(ReadReport(*report, outcome));
    return outcome;
  }
  const std::string log = process.ReadLog();
  const size_t error_start = log.rfind("kiln: ");
  KILN_REQUIRE(exit_status > 1 && error_start != std::string::npos,
               "kiln qualify ended with status ", exit_status,
               " and neither a report nor an error: ", log);
  outcome.explanation = absl::StrReplaceAll(
      log.substr(error_start), {{directory_.string(), "."}, {"\n", " "}});
  return outcome;
}

absl::StatusOr<Outcome> Trial::Run() {
  KILN_RETURN_IF_ERROR(Prepare());
  KILN_RETURN_IF_ERROR(Start());
  return Finish();
}

absl::StatusOr<Outcome> Trial::RunSimulatedRelease(
    absl::FunctionRef<absl::Status(int entry_count)> update) {
  inputs_.uses_lab = true;
  inputs_.duration = absl::Hours(72);
  // The fewest frames that the p99.9 gate accepts, and few evaluations. Each
  // window then has two frames, and lasts 50 s.
  inputs_.flags.append_range(Arguments{"--fps", "0.04", "--eval-every", "36h"});
  lab_.AddAgentFlags({"--speed", "1000000"});
  KILN_RETURN_IF_ERROR(lab_.CreateFakeRoot());
  KILN_RETURN_IF_ERROR(Prepare());
  KILN_RETURN_IF_ERROR(Start());
  JournalReader journal = lab_.OpenJournal();
  absl::Status update_status;
  const auto update_sensors = [&] {
    const int previous_count = journal.GetEntryCount();
    journal.Update();
    if (journal.GetEntryCount() > previous_count)
      update_status = update(journal.GetEntryCount());
    return !update_status.ok();
  };
  KILN_RETURN_IF_ERROR(
      WaitWhileRunning("the simulated soak", update_sensors).status());
  KILN_RETURN_IF_ERROR(update_status);
  return Finish();
}

}  // namespace kiln::mutation
