#include "farm/report/setup.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"
#include "farm/report/artifact.h"
#include "vision/presets/contract_text.h"
#include "vision/presets/spellings.h"

namespace kiln::farm {
namespace {

using absl::StrAppend;
using absl::StrCat;
using OptionalText = std::optional<std::string>;

constexpr size_t kMaxListedClassCount = 6;

OptionalText DescribeOptions(const Artifact& artifact) {
  if (IsOpaque(artifact)) return "";
  return absl::StrJoin(
      std::map<std::string, std::string>(artifact.options().begin(),
                                         artifact.options().end()),
      ", ", absl::PairFormatter(" "));
}

OptionalText DescribeInputSize(const Artifact& artifact) {
  if (!artifact.has_preprocess()) return std::nullopt;
  const format::Preprocess& preprocess = artifact.preprocess();
  return StrCat(preprocess.width(), " wide, ", preprocess.height(), " high, ",
                absl::AsciiStrToUpper(SpellPreprocess(preprocess).layout));
}

OptionalText DescribeDecoder(const Artifact& artifact) {
  if (!artifact.has_decoder()) return std::nullopt;
  const format::Decoder& decoder = artifact.decoder();
  std::string text = FormatDecoder(decoder);
  if (decoder.has_suppression()) {
    StrAppend(&text, ", score threshold ",
              decoder.suppression().score_threshold(), ", up to ",
              decoder.suppression().max_detections(), " detections");
  }
  return text;
}

// Empty unless the reference's differs from the model's.
OptionalText DescribeReferencePreprocessing(const Baseline& run) {
  const Accuracy& accuracy = run.accuracy();
  if (!accuracy.reference_preprocessing().empty() ||
      accuracy.preprocessing_mismatches().empty())
    return accuracy.reference_preprocessing();
  return std::nullopt;
}

std::string JoinFirstClasses(std::vector<std::string> names) {
  const size_t count = names.size();
  if (count <= kMaxListedClassCount) return absl::StrJoin(names, ", ");
  names.resize(kMaxListedClassCount);
  return StrCat(absl::StrJoin(names, ", "), " and ",
                count - kMaxListedClassCount, " more");
}

OptionalText DescribeClassPairing(const DatasetDescription& dataset) {
  if (dataset.class_pairing().empty()) return std::nullopt;
  std::vector<std::string> renamed, unpaired;
  for (const DatasetDescription::ClassPair& pair : dataset.class_pairs()) {
    if (pair.dataset_class().empty()) {
      unpaired.push_back(pair.model_class());
    } else if (pair.dataset_class() != pair.model_class()) {
      renamed.push_back(
          StrCat(pair.model_class(), " as ", pair.dataset_class()));
    }
  }
  std::string text = StrCat(dataset.class_pairs_size() - std::ssize(unpaired),
                            " of ", dataset.class_pairs_size(), " classes, by ",
                            dataset.class_pairing());
  if (!renamed.empty())
    StrAppend(&text, "; labelled differently: ", JoinFirstClasses(renamed));
  if (!unpaired.empty())
    StrAppend(&text, "; not in the set: ", JoinFirstClasses(unpaired));
  return text;
}

std::string DescribeScoredImages(const Accuracy& accuracy) {
  std::string text = StrCat(accuracy.images());
  if (accuracy.images() > 0) {
    StrAppend(
        &text, ", on ",
        accuracy.measured_on().empty() ? "the host" : accuracy.measured_on());
  }
  for (const auto& excluded : accuracy.excluded()) {
    StrAppend(&text, "; ", excluded.count(), " left out: ", excluded.reason());
  }
  if (accuracy.excluded().empty() && accuracy.images_left_out() > 0) {
    StrAppend(&text, "; ", accuracy.images_left_out(),
              " left out: the model was calibrated on them");
  }
  return text;
}

SetupItem DescribeImageSetItem(std::string id, std::string title,
                               const Artifact& artifact, const ImageSet& set) {
  SetupItem item = {std::move(id), std::move(title), "", set.sha256()};
  if (set.image_count() > 0) {
    item.text = StrCat(set.image_count(), " images",
                       set.name().empty() ? "" : " in ", set.name());
  } else if (!artifact.has_preprocess() || IsOpaque(artifact)) {
    item.text.reset();
  }
  return item;
}

std::string DescribeExcludedSensors(const Baseline& run) {
  std::vector<std::string> parts;
  for (const Baseline::Figures& board : run.boards()) {
    const auto fact = board.facts().find("excluded_sensors");
    if (fact != board.facts().end() && !fact->second.empty())
      parts.push_back(StrCat(fact->second, " on ", board.name()));
  }
  return absl::StrJoin(parts, "; ");
}

OptionalText DescribeSoakPlan(const Baseline& run) {
  if (!run.has_spec()) return std::nullopt;
  const SoakSpec& spec = run.spec();
  std::vector<std::string> parts = {
      DurationText(spec.duration_us() / 1e6),
      spec.fps() > 0 ? StrCat("--fps ", spec.fps()) : "no frame rate limit"};
  if (spec.threads() > 0) parts.push_back(StrCat("--threads ", spec.threads()));
  if (!spec.cpus().empty())
    parts.push_back("--cpus " + absl::StrJoin(spec.cpus(), ","));
  for (const Phase& phase : spec.phases()) {
    parts.push_back(StrCat(FlagSpelling(Phase::Kind_Name(phase.kind())),
                           " for ", DurationText(phase.duration_us() / 1e6)));
  }
  for (const Companion& companion : spec.companions())
    parts.push_back("--beside " + companion.name());
  if (spec.governor_celsius() > 0)
    parts.push_back(StrCat("--governor ", spec.governor_celsius()));
  if (spec.abort_celsius() > 0)
    parts.push_back(StrCat("--abort-at ", spec.abort_celsius()));
  if (spec.max_crashes() > 0)
    parts.push_back(StrCat("--max-crashes ", spec.max_crashes()));
  if (spec.tolerance() > 0 && !spec.results_only())
    parts.push_back(StrCat("--tolerance ", spec.tolerance()));
  return absl::StrJoin(parts, ", ");
}

}  // namespace

std::string FormatRelease(const Release& release) {
  return std::string(absl::StripAsciiWhitespace(
      StrCat(release.name(), " ", release.version())));
}

std::vector<SetupItem> DescribeSetup(const Baseline& run) {
  const Artifact& artifact = run.artifact();
  const Accuracy& accuracy = run.accuracy();
  const auto if_recorded = [](const std::string& text) {
    return text.empty() ? OptionalText() : text;
  };
  return {
      {"release", "Release", FormatRelease(run.release())},
      {"model", "Model", artifact.name(), artifact.sha256()},
      {"runner", "Runner",
       std::string(NeedsPlugin(artifact) ? artifact.runner() : kKilnRunner)},
      {"options", "Compiler options", DescribeOptions(artifact)},
      {"source", "Source", artifact.source_name(), artifact.source_sha256()},
      {"input_size", "Input size", DescribeInputSize(artifact)},
      {"preprocessing", "Preprocessing",
       artifact.has_preprocess() ? FormatPreprocess(artifact.preprocess())
                                 : OptionalText()},
      {"reference_preprocessing", "Reference's preprocessing",
       DescribeReferencePreprocessing(run)},
      {"decoder", "Decoder", DescribeDecoder(artifact)},
      DescribeImageSetItem("calibration_set", "Calibration set", artifact,
                           artifact.calibration()),
      DescribeImageSetItem("tuning_set", "Tuning set", artifact,
                           artifact.tuning()),
      {"data", "Labelled set", accuracy.data_name(), accuracy.data_sha256()},
      {"split", "Split", if_recorded(run.dataset().split())},
      {"scored_images", "Images scored", DescribeScoredImages(accuracy)},
      {"class_pairing", "Class pairing", DescribeClassPairing(run.dataset())},
      {"excluded_sensors", "Sensors excluded", DescribeExcludedSensors(run)},
      {"soak", "Soak", DescribeSoakPlan(run)},
      {"policy", "Policy", if_recorded(run.policy_name())}};
}

}  // namespace kiln::farm
