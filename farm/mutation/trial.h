#ifndef KILN_FARM_MUTATION_TRIAL_H_
#define KILN_FARM_MUTATION_TRIAL_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "farm/mutation/dataset.h"
#include "farm/mutation/lab.h"
#include "farm/mutation/network.h"
#include "farm/mutation/oracle.h"
#include "farm/mutation/process.h"
#include "farm/mutation/random.h"

namespace kiln::mutation {

// What all runs share.
struct Fixture {
  // Checks that the programs exist, and trains the network.
  static absl::StatusOr<std::unique_ptr<Fixture>> Create(Programs programs);

  const Oracle& GetOracle(Task task) const {
    return task == Task::kDetector ? detector_oracle : classifier_oracle;
  }

  const Programs programs;
  const Network network;
  const Oracle detector_oracle{network, Task::kDetector};
  const Oracle classifier_oracle{network, Task::kClassifier};
};

// What `kiln qualify` is given. A Trial starts with healthy inputs.
struct QualificationInputs {
  bool source_has_metadata = true;
  // The weights of --artifact. Without them Kiln compiles the source.
  std::optional<Network> artifact_network;
  // Whether the artifact is for the suite's runner, which needs the lab.
  bool uses_runner = false;
  bool uses_lab = false;
  std::vector<Cell> calibration_cells;
  std::vector<Cell> evaluation_cells;
  // Whether evaluation images with equal pixels are different files.
  bool has_unique_bytes = false;
  // The class whose name is on each line of --names, or empty for no file.
  std::vector<int> name_order;
  absl::Duration duration = absl::Seconds(1);
  Arguments flags;
};

// What Kiln said.
struct Outcome {
  // PASS, FAIL, INCONCLUSIVE, or ERROR for any other exit status. A gate that
  // only simulation keeps from passing is ignored.
  std::string verdict;
  bool is_simulated = false;
  // What the report says was simulated.
  std::string simulation;
  std::string explanation;
  // The real time from the start of `kiln qualify` to its exit.
  absl::Duration elapsed;
};

// One qualification, in a directory of its own.
class Trial {
 public:
  // Even seeds use the detector, and odd seeds the classifier.
  Trial(const Fixture& fixture, std::string_view kind_name, int seed,
        const std::filesystem::path& directory);

  // Successive seeds of one task cycle through `count` variants.
  int GetVariant(int count) const { return seed_ / 2 % count; }

  Task task() const { return task_; }
  const Network& network() const { return fixture_.network; }
  const Oracle& oracle() const { return fixture_.GetOracle(task_); }
  Random& random() { return random_; }
  QualificationInputs& inputs() { return inputs_; }
  Lab& lab() { return lab_; }

  // Replaces the source's metadata with --preset and --names.
  void UseUntaggedSource();
  // Qualifies the healthy network on the suite's runner.
  void UseRunner();

  // Writes the inputs, and starts the lab if they need it.
  absl::Status Prepare();
  // Starts `kiln qualify`, after Prepare.
  absl::Status Start();
  // Returns false if `kiln qualify` exits before `condition` holds.
  absl::StatusOr<bool> WaitWhileRunning(std::string_view subject,
                                        absl::FunctionRef<bool()> condition);
  // Moves the runner's breakpoint, and returns whether it was reached.
  absl::StatusOr<bool> RunToFrame(int frame_index);
  // Clears the breakpoint, and waits for the verdict.
  absl::StatusOr<Outcome> Finish();
  // Prepare, Start and Finish.
  absl::StatusOr<Outcome> Run();
  // Runs 72 simulated hours with fake sensors, under the release policy. Calls
  // `update` with the number of journal entries whenever that has grown; nearly
  // every entry is a window.
  absl::StatusOr<Outcome> RunSimulatedRelease(
      absl::FunctionRef<absl::Status(int entry_count)> update);

 private:
  absl::Status PrepareArtifact();

  const Fixture& fixture_;
  const int seed_;
  const Task task_;
  const std::filesystem::path directory_;
  Random random_;
  QualificationInputs inputs_;
  Lab lab_;
  Arguments command_;
  std::optional<Process> process_;
  absl::Duration start_time_;
};

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_TRIAL_H_
