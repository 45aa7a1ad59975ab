#include "farm/controller/evaluation_scorer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/status.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/protocol/evaluation.pb.h"
#include "farm/runners/stored_results.h"
#include "verify/accuracy/measurement.h"

namespace kiln::farm {
namespace {

constexpr size_t kCacheCapacity = 256;

bool IsValidGeometry(int geometry) {
  return geometry >= 0 && geometry < std::ssize(kGeometryNames);
}

LabelledBox ReadStoredBox(const AnswerKey::Box& stored) {
  LabelledBox box = {stored.x(),      stored.y(),     stored.width(),
                     stored.height(), stored.label(), stored.area(),
                     stored.crowd(),  stored.score()};
  if (!stored.has_outline()) return box;
  const AnswerKey::Box::Outline& outline = stored.outline();
  box.outline = std::make_shared<Outline>(Outline{
      .mask = {outline.mask_width(),
               outline.mask_height(),
               {outline.mask_edges().begin(), outline.mask_edges().end()}},
      .keypoints = {outline.keypoints().begin(), outline.keypoints().end()}});
  return box;
}

Predictions ReadStoredPredictions(
    const google::protobuf::RepeatedPtrField<AnswerKey::Truth>& images) {
  Predictions predictions(images.size());
  for (int i = 0; i < images.size(); ++i) {
    for (const AnswerKey::Box& box : images[i].boxes())
      predictions.boxes[i].push_back(ReadStoredBox(box));
    for (const AnswerKey::Truth::ClassScore& entry : images[i].classes())
      predictions.classes[i].push_back({entry.label(), entry.score()});
  }
  return predictions;
}

EvaluationSet ReadEvaluationSet(const AnswerKey& key) {
  Predictions truth = ReadStoredPredictions(key.truths());
  if (key.classifier()) {
    for (int i = 0; i < key.truths_size(); ++i)
      truth.classes[i] = {{key.truths(i).label(), 1}};
  }
  return {
      key.classifier() ? Dataset::Labels::kClasses : Dataset::Labels::kBoxes,
      static_cast<Geometry>(key.settings().headline_geometry()),
      std::move(truth), /*threads=*/1};
}

absl::StatusOr<Predictions> ReadPredictions(const AnswerKey& key,
                                            const Answers& answers) {
  KILN_REQUIRE(answers.answers_size() == key.truths_size(), "there are ",
               answers.answers_size(), " for ", key.truths_size(), " images");
  const ResultConverter converter = {
      {key.labels().begin(), key.labels().end()},
      static_cast<Geometry>(key.settings().model_geometry())};
  Predictions predictions(answers.answers_size());
  for (int i = 0; i < answers.answers_size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const Results results,
                          ReadAnswer(answers.answers(i), key, i));
    KILN_REQUIRE(
        converter.geometry == Geometry::kBoxes ||
            results.detections.size() == (converter.geometry == Geometry::kMasks
                                              ? results.masks.size()
                                              : results.keypoints.size()),
        "a detection lacks its mask or keypoints");
    converter.Convert(results, i, predictions, key.truths(i).width(),
                      key.truths(i).height());
  }
  return predictions;
}

void SetBoardScores(std::span<const Score> scores, Evaluation& evaluation) {
  evaluation.set_metric(scores[0].name);
  evaluation.set_score(scores[0].value);
  for (const auto& [name, value] : scores)
    (*evaluation.mutable_scores())[name] = value;
}

absl::StatusOr<Evaluation> ScoreAnswers(const AnswerKey& key,
                                        const Answers& answers) {
  KILN_REQUIRE(IsValidGeometry(key.settings().headline_geometry()) &&
                   IsValidGeometry(key.settings().model_geometry()) &&
                   (key.reference().empty() ||
                    key.reference_size() == key.truths_size()),
               "the job's labels are damaged");
  const EvaluationSet set = ReadEvaluationSet(key);
  KILN_ASSIGN_OR_RETURN(const Predictions board, ReadPredictions(key, answers));
  Evaluation evaluation;
  if (key.reference().empty() && !key.has_source()) {
    SetBoardScores(set.CreateScorer(board)->Scores(), evaluation);
    return evaluation;
  }
  KILN_ASSIGN_OR_RETURN(const Predictions reference,
                        key.has_source()
                            ? ReadPredictions(key, key.source())
                            : ReadStoredPredictions(key.reference()));
  const AccuracyMeasurement measurement =
      MeasureAccuracy(set, key.settings(), reference, board);
  SetBoardScores(measurement.scores, evaluation);
  for (const auto& [name, value] : measurement.reference_scores)
    (*evaluation.mutable_source_scores())[name] = value;
  evaluation.set_drop_low(measurement.drop.low);
  evaluation.set_drop_high(measurement.drop.high);
  // An older job has no score threshold or class names to measure the rest by.
  if (!key.has_settings()) return evaluation;
  StoreMeasurement(measurement, *evaluation.mutable_accuracy());
  evaluation.mutable_accuracy()->set_scored_images_sha256(
      key.scored_images_id());
  return evaluation;
}

}  // namespace

absl::Status EvaluationScorer::ComputeScore(const std::string& key_sha256,
                                            Download download,
                                            Evaluation& evaluation) {
  const std::string cache_key = key_sha256 + evaluation.answers_sha256();
  std::unique_lock lock(mutex_);
  if (!cache_.contains(cache_key)) {
    // An unreachable board must not block the others.
    lock.unlock();
    const absl::StatusOr<std::string> answers_bytes =
        download(evaluation.answers_sha256());
    // Only the board had them, so no retry can succeed.
    if (absl::IsDataLoss(answers_bytes.status())) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(answers_bytes.status());
    KILN_ASSIGN_OR_RETURN(const std::string key_bytes,
                          store_.ReadBlob(key_sha256));
    AnswerKey key;
    Answers answers;
    KILN_REQUIRE(key.ParseFromString(key_bytes) &&
                     answers.ParseFromString(*answers_bytes),
                 "the board's answers or the job's labels cannot be parsed");
    lock.lock();
    if (cache_.size() >= kCacheCapacity) cache_.clear();
    if (!cache_.contains(cache_key)) {
      KILN_ASSIGN_OR_RETURN(
          Evaluation scored,
          About("the board's answers do not fit the evaluation set",
                ScoreAnswers(key, answers)));
      cache_[cache_key] = std::move(scored);
    }
  }
  evaluation.MergeFrom(cache_[cache_key]);
  return absl::OkStatus();
}

}  // namespace kiln::farm
