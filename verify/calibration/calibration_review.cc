#include "verify/calibration/calibration_review.h"

#include <map>
#include <optional>
#include <string_view>

#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/stage.h"
#include "base/status.h"
#include "compiler/quantize/saturation.h"
#include "vision/core/pipeline.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

constexpr int kFewestSamples = 50;
// These two bound the time that the review adds.
constexpr int kMostPicturesRun = 24;
constexpr int kMostEvaluationPicturesDecoded = 400;
// A small object covers less than this share of its picture.
constexpr double kSmallArea = 0.01;
// The model is unsure of a hard object or picture.
constexpr float kHardObjectScore = 0.5f;
constexpr float kHardClassScore = 0.8f;
// "Hardly any" is under this share.
constexpr double kRare = 0.03;

// Counts pairs of files, and keeps the first as an example.
struct Pairs {
  void Add(const std::filesystem::path& a, const std::filesystem::path& b) {
    if (count++ == 0) example = absl::StrCat(a.string(), " and ", b.string());
  }
  void Report(const char* kind, std::string_view what, std::string_view cure,
              std::vector<Finding>& findings) const {
    if (count == 0) return;
    findings.push_back({kind, absl::StrFormat("%s: %d, such as %s; %s", what,
                                              count, example, cure)});
  }

  int count = 0;
  std::string example;
};

// The calibration samples, by content.
class Originals {
 public:
  explicit Originals(const CalibrationSet& set) : set_(set) {}

  void Add(int sample) {
    by_hash_.emplace(set_.samples[sample].sha256, sample);
    if (set_.images) thumbnails_.Add(set_.samples[sample].thumbnail, sample);
  }

  // Notes `file` in `exact` or `near` if it copies a sample. `thumbnail` may be
  // null.
  void Compare(const std::filesystem::path& file, const std::string& sha256,
               const Thumbnail* thumbnail, Pairs& exact, Pairs& near) const {
    if (const auto same = by_hash_.find(sha256); same != by_hash_.end()) {
      exact.Add(set_.samples[same->second].files[0], file);
    } else if (thumbnail != nullptr) {
      const int like = thumbnails_.Find(*thumbnail, [](int) { return true; });
      if (like >= 0) near.Add(set_.samples[like].files[0], file);
    }
  }

 private:
  const CalibrationSet& set_;
  std::map<std::string, int> by_hash_;
  ThumbnailIndex thumbnails_;
};

absl::Status FindOverlap(const Originals& originals, const Dataset& evaluation,
                         ThreadPool& pool, const Progress& progress,
                         std::vector<Finding>& findings) {
  const auto& samples = evaluation.samples;
  const int64_t step =
      (samples.size() - 1) / kMostEvaluationPicturesDecoded + 1;
  std::vector<std::string> hashes(samples.size());
  std::vector<std::optional<Thumbnail>> thumbnails(samples.size());
  KILN_RETURN_IF_ERROR(RunStage(
      pool, "Looking for overlap", samples.size(), progress,
      [&](int64_t i, int) -> absl::Status {
        KILN_ASSIGN_OR_RETURN(const std::string bytes,
                              ReadFile(samples[i].path));
        hashes[i] = Sha256(bytes);
        if (i % step != 0) return absl::OkStatus();
        KILN_ASSIGN_OR_RETURN(const Image image, About(samples[i].path.string(),
                                                       DecodeImage(bytes)));
        thumbnails[i] = MakeThumbnail(image);
        return absl::OkStatus();
      }));
  Pairs exact;
  Pairs near;
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto& thumbnail = thumbnails[i];
    originals.Compare(samples[i].path, hashes[i],
                      thumbnail ? &*thumbnail : nullptr, exact, near);
  }
  exact.Report("overlap", "evaluation pictures that are in the calibration set",
               "no verdict counts them", findings);
  near.Report(
      "near_overlap",
      "evaluation pictures nearly the same as calibration pictures",
      "no verdict counts the nearest of them, so remove them from one set",
      findings);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Sighting>> Sight(
    const CalibrationSet& set, const std::shared_ptr<const Model>& model,
    ThreadPool& pool, const Progress& progress) {
  const auto samples = Spread(set.samples, kMostPicturesRun);
  std::vector<Sighting> sightings(samples.size());
  std::vector<std::optional<Pipeline>> pipelines(pool.threads());
  KILN_RETURN_IF_ERROR(
      RunStage(pool, "Reviewing samples", samples.size(), progress,
               [&](int64_t i, int thread) -> absl::Status {
                 std::optional<Pipeline>& pipeline = pipelines[thread];
                 if (!pipeline) {
                   KILN_ASSIGN_OR_RETURN(pipeline, Pipeline::Create(model));
                 }
                 KILN_ASSIGN_OR_RETURN(const Image image,
                                       ReadImage(samples[i].files[0]));
                 KILN_ASSIGN_OR_RETURN(sightings[i].results,
                                       pipeline->Run(image.view()));
                 sightings[i].picture_area = 1.0 * image.width * image.height;
                 return absl::OkStatus();
               }));
  return sightings;
}

}  // namespace

std::vector<Finding> JudgeDifficulty(std::span<const Sighting> sightings) {
  int objects = 0;
  int classified = 0;
  int small = 0;
  int hard = 0;
  for (const auto& [results, area] : sightings) {
    for (const Detection& detection : results.detections) {
      ++objects;
      if (detection.box.width() * detection.box.height() < kSmallArea * area)
        ++small;
      if (detection.score < kHardObjectScore) ++hard;
    }
    if (results.classes.empty()) continue;
    ++classified;
    if (results.classes[0].score < kHardClassScore) ++hard;
  }
  if (objects + classified == 0) {
    return {{"no_objects",
             absl::StrFormat(
                 "the float model finds nothing in %d sampled pictures; check "
                 "the preprocessing, and use pictures like those it will see",
                 sightings.size())}};
  }
  std::vector<Finding> findings;
  if (small < kRare * objects) {
    findings.push_back(
        {"few_small_objects",
         absl::StrFormat("%d of %d sampled objects cover under 1%% of their "
                         "picture; add distant objects if they matter",
                         small, objects)});
  }
  if (hard < kRare * (objects + classified)) {
    findings.push_back(
        {"few_hard_cases",
         absl::StrFormat(
             "the float model is unsure of %d of %d sampled %s; add "
             "dark, blurred or crowded pictures if it will see them",
             hard, objects + classified,
             objects > 0 ? "objects" : "pictures")});
  }
  return findings;
}

absl::StatusOr<std::vector<Finding>> ReviewCalibration(
    const CalibrationSet& set, const std::shared_ptr<const Model>& float_model,
    const Dataset* evaluation, const CompileOptions& options) {
  Originals originals(set);
  Pairs exact;
  Pairs near;
  for (int i = 0; i < set.samples.size(); ++i) {
    const CalibrationSample& sample = set.samples[i];
    originals.Compare(sample.files[0], sample.sha256, &sample.thumbnail, exact,
                      near);
    originals.Add(i);
  }
  std::vector<Finding> findings;
  const int64_t distinct = set.samples.size() - exact.count - near.count;
  if (distinct < kFewestSamples) {
    findings.push_back(
        {"too_few",
         absl::StrFormat("too few distinct samples (%d); ranges from under %d "
                         "are unreliable, so give about 100",
                         distinct, kFewestSamples)});
  }
  constexpr std::string_view kCure = "they skew the ranges, so remove them";
  exact.Report("duplicates", "exact duplicates", kCure, findings);
  near.Report("near_duplicates", "near duplicates", kCure, findings);
  if (!set.images) return findings;

  ThreadPool pool(options.threads);
  if (float_model != nullptr) {
    KILN_ASSIGN_OR_RETURN(const auto sightings,
                          Sight(set, float_model, pool, options.progress));
    for (const Finding& finding : JudgeDifficulty(sightings))
      findings.push_back(finding);
  }
  if (evaluation != nullptr) {
    KILN_RETURN_IF_ERROR(
        FindOverlap(originals, *evaluation, pool, options.progress, findings));
  }
  return findings;
}

absl::Status ReviewRanges(const Model& compiled, const CalibrationSet& set,
                          const Dataset& evaluation, int threads,
                          std::vector<Finding>& findings) {
  CalibrationSet other = {
      .images = true, .inputs = set.inputs, .contract = set.contract};
  for (const Sample& sample : evaluation.samples)
    other.samples.push_back({.files = {sample.path}});
  KILN_ASSIGN_OR_RETURN(
      const std::vector<ExceededRange> exceeded,
      FindExceededRanges(compiled.graph(), set.AsCalibration(),
                         other.AsCalibration(), threads));
  if (exceeded.empty()) return absl::OkStatus();
  findings.push_back(
      {"ranges_exceeded",
       absl::StrFormat("evaluation images exceed the calibrated range of %d "
                       "tensors, most of all at '%s' (%.2f%% of its values "
                       "clip, against %.2f%%); add images like them",
                       exceeded.size(), exceeded[0].node,
                       100 * exceeded[0].other_share,
                       100 * exceeded[0].calibration_share)});
  return absl::OkStatus();
}

}  // namespace kiln
