#include "farm/qualification/upload.h"

#include <numeric>
#include <optional>
#include <utility>

#include "base/sha256.h"
#include "base/stage.h"
#include "base/status.h"
#include "farm/protocol/evaluation.pb.h"
#include "farm/protocol/lab_api.h"
#include "farm/protocol/text.h"
#include "farm/qualification/golden_selection.h"
#include "farm/qualification/submission.h"
#include "farm/runners/runner_pipeline.h"
#include "farm/runners/stored_results.h"
#include "vision/core/pipeline.h"
#include "vision/io/image_file.h"

namespace kiln::farm {
namespace {

constexpr int64_t kGoldenFrames = 16;
// They stay in the board's memory, beside the model.
constexpr int64_t kGoldenBytes = int64_t{8} << 20;

void StoreBoxes(std::span<const LabelledBox> boxes, AnswerKey::Truth& stored) {
  for (const LabelledBox& box : boxes) {
    AnswerKey::Box& entry = *stored.add_boxes();
    entry.set_x(box.x);
    entry.set_y(box.y);
    entry.set_width(box.width);
    entry.set_height(box.height);
    entry.set_area(box.area);
    entry.set_label(box.label);
    entry.set_crowd(box.crowd);
    entry.set_score(box.score);
    if (box.outline == nullptr) continue;
    const auto& [polygons, mask, keypoints] = *box.outline;
    AnswerKey::Box::Outline& outline = *entry.mutable_outline();
    outline.set_mask_width(mask.width);
    outline.set_mask_height(mask.height);
    outline.mutable_mask_edges()->Assign(mask.edges.begin(), mask.edges.end());
    outline.mutable_keypoints()->Assign(keypoints.begin(), keypoints.end());
  }
}

class CandidateUploader {
 public:
  CandidateUploader(LabApi& lab, const QualificationRequest& request,
                    const ReleaseCandidate& candidate)
      : lab_(lab), request_(request), candidate_(candidate) {}

  absl::StatusOr<std::string> Send(const SoakPlan& plan) {
    JobSpec job;
    job.set_policy(plan.policy.text);
    SoakSpec& spec = *job.mutable_soak() = plan.spec;
    KILN_RETURN_IF_ERROR(AddModel(candidate_.model, spec));
    for (int i = 0; i < spec.companions_size(); ++i) {
      KILN_RETURN_IF_ERROR(
          AddModel(candidate_.companions[i], *spec.mutable_companions(i)));
    }
    KILN_RETURN_IF_ERROR(AddGoldenFrames(spec));
    if (request_.soak.GetEvaluationImageCount() > 0)
      KILN_RETURN_IF_ERROR(AddPictures(job));
    *job.mutable_run() = DescribeSubmission(request_, candidate_);
    return Put(job.SerializeAsString());
  }

 private:
  absl::StatusOr<std::string> Put(std::string_view bytes) {
    return SendBlob(lab_, bytes);
  }

  // Up to `count` indices, spread evenly over the dataset.
  std::vector<int> SpreadSampleIndices(size_t count) const {
    std::vector<int> indices(candidate_.dataset.samples.size());
    std::ranges::iota(indices, 0);
    return Spread(indices, count);
  }

  // Another runner's are among its evaluation images, so that the board can
  // compare the two.
  std::vector<int> ChooseGoldenIndices() const {
    if (!candidate_.reference) return SpreadSampleIndices(kGoldenFrames);
    return SelectGoldenImages(
        candidate_.reference_predictions,
        SpreadSampleIndices(request_.soak.GetEvaluationImageCount()),
        kGoldenFrames);
  }

  template <typename Spec>
  absl::Status AddModel(const ModelBytes& model, Spec& spec) {
    KILN_ASSIGN_OR_RETURN(*spec.mutable_model_sha256(), Put(model.bytes));
    format::Metadata contract = model.contract;
    contract.clear_provenance();
    KILN_ASSIGN_OR_RETURN(*spec.mutable_contract_sha256(),
                          Put(contract.SerializeAsString()));
    return absl::OkStatus();
  }

  absl::Status AddPicture(const Image& image, GoldenFrame& frame) {
    frame.set_width(image.width);
    frame.set_height(image.height);
    KILN_ASSIGN_OR_RETURN(
        *frame.mutable_sha256(),
        Put({reinterpret_cast<const char*>(image.pixels.data()),
             image.pixels.size()}));
    return absl::OkStatus();
  }

  // As many images as fit a small board's memory.
  absl::Status AddGoldenFrames(SoakSpec& spec) {
    // The float source, fed as the board feeds the artifact.
    std::optional<Pipeline> source;
    if (candidate_.reference) {
      KILN_ASSIGN_OR_RETURN(
          source,
          Pipeline::Create(
              candidate_.reference->model,
              {.session = {.threads = request_.compile.options.threads}}));
    }
    std::vector<Image> images;
    int64_t bytes = 0;
    for (const int index : ChooseGoldenIndices()) {
      const Sample& sample = candidate_.dataset.samples[index];
      // With one, a runner that repeats its last answer would pass.
      if (bytes >= kGoldenBytes && images.size() > 1) break;
      GoldenFrame& frame = *spec.add_frames();
      frame.set_name(Printable(sample.path.filename().string()));
      KILN_ASSIGN_OR_RETURN(images.emplace_back(), ReadImage(sample.path));
      KILN_RETURN_IF_ERROR(AddPicture(images.back(), frame));
      bytes += images.back().pixels.size();
      if (!source) continue;
      std::span<const TensorView> outputs;
      KILN_RETURN_IF_ERROR(
          source->Run(images.back().view(), &outputs).status());
      KILN_ASSIGN_OR_RETURN(*frame.mutable_outputs_sha256(),
                            Put(StoreOutputs(outputs).SerializeAsString()));
    }
    for (int i = 0; i < spec.companions_size(); ++i) {
      KILN_ASSIGN_OR_RETURN(
          const auto digests,
          About(
              request_.soak.companions[i].string(),
              ComputeGoldenDigests(candidate_.companions[i].bytes,
                                   candidate_.companions[i].contract, images)));
      spec.mutable_companions(i)->mutable_digests()->Assign(digests.begin(),
                                                            digests.end());
    }
    if (source) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(
        const auto digests,
        ComputeGoldenDigests(candidate_.model.bytes, candidate_.model.contract,
                             images));
    for (int i = 0; i < digests.size(); ++i)
      spec.mutable_frames(i)->set_digest(digests[i]);
    return absl::OkStatus();
  }

  void AddToKey(int index, const Image& image, AnswerKey& key) const {
    AnswerKey::Truth& truth = *key.add_truths();
    if (const auto& classes = candidate_.truth.classes[index]; !classes.empty())
      truth.set_label(classes[0].label);
    truth.set_width(image.width);
    truth.set_height(image.height);
    StoreBoxes(candidate_.truth.boxes[index], truth);
    if (!candidate_.reference) return;
    const Predictions& predictions = candidate_.reference_predictions;
    AnswerKey::Truth& reference = *key.add_reference();
    StoreBoxes(predictions.boxes[index], reference);
    for (const auto& [label, score] : predictions.classes[index]) {
      AnswerKey::Truth::ClassScore& entry = *reference.add_classes();
      entry.set_label(label);
      entry.set_score(score);
    }
  }

  absl::Status AddPictures(JobSpec& job) {
    const format::Metadata& contract = candidate_.model.contract;
    // A bit-exact runner must give the results that the host gives.
    std::optional<Pipeline> host;
    Answers expected_answers;
    if (!candidate_.reference) {
      KILN_ASSIGN_OR_RETURN(
          host,
          OpenPipeline(candidate_.model.bytes, contract,
                       {.thread_count = request_.compile.options.threads}));
    }
    AnswerKey key;
    key.set_classifier(contract.decoder().has_classifier());
    key.set_keypoint_count(contract.decoder().keypoints());
    key.mutable_labels()->Assign(candidate_.labels.begin(),
                                 candidate_.labels.end());
    *key.mutable_settings() = candidate_.scoring;
    PictureList list;
    const std::vector<int> indices =
        SpreadSampleIndices(request_.soak.GetEvaluationImageCount());
    // The allowance grows along the set, to keep the spread even. It starts
    // high enough for a few large pictures among small ones.
    const int64_t eighth = (request_.soak.evaluation_image_count
                                ? INT64_MAX
                                : request_.soak.max_evaluation_bytes) /
                           8;
    const int64_t step = 7 * (eighth / std::ssize(indices));
    int64_t seen = 0, bytes = 0;
    for (const int index : indices) {
      if (const Progress& progress = request_.compile.options.progress)
        progress("Sending pictures", seen + 1, indices.size());
      const int64_t allowance = eighth + step * seen++;
      // Another runner's accuracy rests on these pictures, so it gets them all.
      if (host && bytes > allowance) continue;
      KILN_ASSIGN_OR_RETURN(const Image image,
                            ReadImage(candidate_.dataset.samples[index].path));
      KILN_RETURN_IF_ERROR(AddPicture(image, *list.add_pictures()));
      bytes += image.pixels.size();
      AddToKey(index, image, key);
      if (!host) continue;
      KILN_ASSIGN_OR_RETURN(const Results results,
                            host->Run(image.view(), {.decode = kAnswerDecode}));
      *expected_answers.add_answers() = StoreAnswer(results);
    }
    if (host) {
      job.mutable_soak()->set_expected_answers_sha256(
          Sha256(expected_answers.SerializeAsString()));
    }
    if (list.pictures_size() < seen) {
      request_.Notify(absl::StrCat(
          "The pictures are large, so the board scores ", list.pictures_size(),
          " of them; --eval-pictures chooses another number."));
    }
    KILN_ASSIGN_OR_RETURN(*job.mutable_soak()->mutable_pictures_sha256(),
                          Put(list.SerializeAsString()));
    key.set_scored_images_id(job.soak().pictures_sha256());
    KILN_ASSIGN_OR_RETURN(*job.mutable_key_sha256(),
                          Put(key.SerializeAsString()));
    return absl::OkStatus();
  }

  LabApi& lab_;
  const QualificationRequest& request_;
  const ReleaseCandidate& candidate_;
};

}  // namespace

absl::StatusOr<Order> UploadCandidate(LabApi& lab,
                                      const QualificationRequest& request,
                                      const SoakPlan& plan,
                                      const ReleaseCandidate& candidate) {
  Order order = plan.order;
  KILN_ASSIGN_OR_RETURN(*order.mutable_spec_sha256(),
                        CandidateUploader(lab, request, candidate).Send(plan));
  return order;
}

}  // namespace kiln::farm
