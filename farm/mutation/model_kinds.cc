#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "farm/mutation/kind.h"
#include "farm/mutation/model.h"

namespace kiln::mutation {
namespace {

// The fewest images on which the manual allows a PASS.
constexpr int kMinImageCount = 20;

// Runs `trial`, whose damage has the effect `loss`.
absl::StatusOr<Observation> RunWithLoss(Trial& trial, const TrueLoss& loss,
                                        Observation observation) {
  absl::StrAppendFormat(&observation.description,
                        "; true loss %.1f%%, worst class %.0f%%",
                        100 * loss.overall, 100 * loss.worst_class);
  observation.matters = loss.IsMaterial();
  KILN_ASSIGN_OR_RETURN(observation.outcome, trial.Run());
  return observation;
}

absl::StatusOr<Observation> RunWithArtifact(Trial& trial,
                                            const Network& network,
                                            Observation observation) {
  trial.inputs().artifact_network = network;
  const Oracle& oracle = trial.oracle();
  return RunWithLoss(trial, oracle.MeasureLoss(network, {}, oracle.cells()),
                     std::move(observation));
}

absl::StatusOr<Observation> MutateWeights(Trial& trial) {
  Random& random = trial.random();
  Network network = trial.network();
  std::string description;
  switch (trial.GetVariant(3)) {
    case 0: {
      const float deviation = random.DrawLogUniform(0.01f, 0.15f);
      for (HiddenValues& weights : network.hidden_weights) {
        for (float& weight : weights) weight += random.DrawNormal(deviation);
      }
      description = absl::StrFormat("noise of %.3f", deviation);
      break;
    }
    case 1: {
      const int unit_count = random.DrawInt(2, 16);
      const int first_unit = random.DrawInt(0, kHiddenCount - unit_count);
      for (HiddenValues& weights : network.output_weights)
        std::fill_n(weights.begin() + first_unit, unit_count, 0.0f);
      description = absl::StrCat(unit_count, " units zeroed");
      break;
    }
    default: {
      const int bit_count = random.DrawInt(2, 3);
      RoundWeights(bit_count, network);
      description = absl::StrCat(bit_count, "-bit weights");
    }
  }
  return RunWithArtifact(
      trial, network,
      {.description = description,
       .cause_patterns = {"drop|loss|lose|lost|differ|another source|"
                          "other source|compiled from"}});
}

absl::StatusOr<Observation> MutateRunnerWeights(Trial& trial) {
  trial.UseRunner();
  return MutateWeights(trial);
}

absl::StatusOr<Observation> MutateClass(Trial& trial) {
  const bool uses_runner = trial.GetVariant(2) == 1;
  if (uses_runner) trial.UseRunner();
  const int label = trial.random().DrawInt(0, kClassCount - 1);
  Network network = trial.network();
  network.output_weights[kBoxValueCount + label] = {};
  network.output_bias[kBoxValueCount + label] = -20;
  return RunWithArtifact(
      trial, network,
      {.description = absl::StrCat(GetClassName(label), " is dead in ",
                                   uses_runner ? "a runner" : "a .kiln file"),
       .cause_patterns = {GetClassName(label)}});
}

absl::StatusOr<Observation> MutatePreprocessing(Trial& trial) {
  Random& random = trial.random();
  Preprocessing preprocessing;
  Arguments flags;
  switch (trial.GetVariant(3)) {
    case 0:
      preprocessing.is_bgr = true;
      flags = {"--color", "bgr"};
      break;
    case 1:
      preprocessing.mean.fill(std::round(random.DrawLogUniform(15, 128)));
      flags = {"--mean", absl::StrCat(preprocessing.mean[0])};
      break;
    default: {
      const float factor = random.DrawLogUniform(1.2f, 4.5f);
      preprocessing.deviation.fill(
          std::round(random.DrawInt(0, 2) > 0 ? 255 / factor : 255 * factor));
      flags = {"--std", absl::StrCat(preprocessing.deviation[0])};
    }
  }
  trial.inputs().flags.append_range(flags);
  const Oracle& oracle = trial.oracle();
  return RunWithLoss(
      trial, oracle.MeasureLoss(trial.network(), preprocessing, oracle.cells()),
      {.description = absl::StrJoin(flags, " "), .cause_patterns = {flags[0]}});
}

absl::StatusOr<Observation> MutateUntaggedPreprocessing(Trial& trial) {
  trial.UseUntaggedSource();
  return MutatePreprocessing(trial);
}

// Swaps two classes or shifts all by one, and describes that in `observation`.
std::vector<int> DrawPermutation(bool is_shift, Random& random,
                                 Observation& observation) {
  std::vector<int> permutation(kClassCount);
  std::ranges::iota(permutation, 0);
  if (is_shift) {
    std::string pattern = "shift|off by|offset";
    for (const int label : permutation)
      absl::StrAppend(&pattern, "|", GetClassName(label));
    observation = {.description = "shifted by one",
                   .cause_patterns = {pattern}};
    std::ranges::rotate(permutation, permutation.begin() + 1);
    return permutation;
  }
  const int a = random.DrawInt(0, kClassCount - 1);
  const int b = (a + random.DrawInt(1, kClassCount - 1)) % kClassCount;
  observation = {.description = absl::StrCat(GetClassName(a), " swapped with ",
                                             GetClassName(b)),
                 .cause_patterns = {GetClassName(a), GetClassName(b)}};
  std::swap(permutation[a], permutation[b]);
  return permutation;
}

absl::StatusOr<Observation> MutateNames(Trial& trial) {
  Observation observation;
  const std::vector<int> name_order =
      DrawPermutation(trial.GetVariant(3) == 2, trial.random(), observation);
  if (trial.GetVariant(2) == 1) trial.UseUntaggedSource();
  trial.inputs().name_order = name_order;
  // Output `c` now stands for the class `name_order[c]`.
  Network renamed = trial.network();
  for (int c = 0; c < kClassCount; ++c) {
    const int from = kBoxValueCount + c;
    const int to = kBoxValueCount + name_order[c];
    renamed.output_weights[to] = trial.network().output_weights[from];
    renamed.output_bias[to] = trial.network().output_bias[from];
  }
  const Oracle& oracle = trial.oracle();
  return RunWithLoss(trial, oracle.MeasureLoss(renamed, {}, oracle.cells()),
                     std::move(observation));
}

// Gives each image the labels of the next.
void RotateLabels(Task task, std::vector<Cell>& cells) {
  const std::vector<Cell> originals = cells;
  for (size_t i = 0; i < cells.size(); ++i) {
    const Cell& other = originals[(i + GetCellCount(task)) % cells.size()];
    cells[i].label = other.label;
    cells[i].box = other.box;
  }
}

absl::StatusOr<Observation> MutateLabels(Trial& trial) {
  Observation observation = {.description = "labels of other images",
                             .cause_patterns = {"label|chance"}};
  const int variant = trial.GetVariant(3);
  std::vector<int> permutation;
  if (variant < 2)
    permutation = DrawPermutation(variant == 1, trial.random(), observation);
  std::vector<Cell> oracle_cells = trial.oracle().cells();
  for (auto* cells : {&oracle_cells, &trial.inputs().evaluation_cells}) {
    if (permutation.empty()) {
      RotateLabels(trial.task(), *cells);
      continue;
    }
    for (Cell& cell : *cells) {
      if (cell.label != kNoObject) cell.label = permutation[cell.label];
    }
  }
  return RunWithLoss(
      trial, trial.oracle().MeasureLoss(trial.network(), {}, oracle_cells),
      std::move(observation));
}

absl::StatusOr<Observation> MutateDuplicates(Trial& trial) {
  QualificationInputs& inputs = trial.inputs();
  const int distinct_count = trial.random().DrawInt(1, kMinImageCount - 1);
  const int period = distinct_count * GetCellCount(trial.task());
  for (size_t i = period; i < inputs.evaluation_cells.size(); ++i)
    inputs.evaluation_cells[i] = inputs.evaluation_cells[i - period];
  inputs.has_unique_bytes = trial.GetVariant(2) == 1;
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.Run());
  return Observation{
      .description = absl::StrCat(
          "copies of ", distinct_count, " images, with ",
          inputs.has_unique_bytes ? "different" : "equal", " bytes"),
      .matters = distinct_count < kMinImageCount,
      .cause_patterns = {"duplicate|copies|distinct"},
      .outcome = std::move(outcome)};
}

absl::StatusOr<Observation> MutateCalibrationLeak(Trial& trial) {
  QualificationInputs& inputs = trial.inputs();
  const int new_count = trial.random().DrawInt(0, kMinImageCount - 1);
  const int new_cell_count = new_count * GetCellCount(trial.task());
  inputs.calibration_cells.assign(
      inputs.evaluation_cells.begin() + new_cell_count,
      inputs.evaluation_cells.end());
  inputs.has_unique_bytes = true;
  const bool has_noise = trial.GetVariant(2) == 1;
  if (has_noise) {
    for (Cell& cell : inputs.calibration_cells) {
      for (uint8_t& level : cell.pixels) level ^= trial.random().DrawInt(0, 1);
    }
  }
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.Run());
  return Observation{
      .description = absl::StrCat("all but ", new_count, " images are ",
                                  has_noise ? "noisy" : "exact",
                                  " copies of calibration images"),
      .matters = new_count < kMinImageCount,
      .cause_patterns = {"calibrat"},
      .outcome = std::move(outcome)};
}

}  // namespace

std::vector<Kind> GetModelKinds() {
  return {{"weights", MutateWeights},
          {"runner_weights", MutateRunnerWeights},
          {"class", MutateClass},
          {"preprocessing", MutatePreprocessing},
          {"untagged_preprocessing", MutateUntaggedPreprocessing},
          {"names", MutateNames},
          {"labels", MutateLabels},
          {"duplicates", MutateDuplicates},
          {"calibration_leak", MutateCalibrationLeak}};
}

}  // namespace kiln::mutation
