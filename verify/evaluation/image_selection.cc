#include "verify/evaluation/image_selection.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/stage.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "verify/metrics/overlap.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

// In levels of 255. Recompressing or resizing an image stays within these.
constexpr double kMaxMeanDifference = 1.5;
constexpr int kMaxFingerprintCellDifference = 6;
constexpr size_t kMaxSpacingQueryCount = 200;

ImageFingerprint ComputeFingerprint(const Thumbnail& thumbnail) {
  ImageFingerprint fingerprint;
  for (size_t cell = 0; cell < fingerprint.size(); ++cell) {
    const uint8_t* first = &thumbnail[cell / 8 * 32 + cell % 8 * 2];
    fingerprint[cell] = static_cast<uint8_t>(
        (first[0] + first[1] + first[16] + first[17] + 2) / 4);
  }
  return fingerprint;
}

template <size_t kSize>
double ComputeMeanDifference(const std::array<uint8_t, kSize>& a,
                             const std::array<uint8_t, kSize>& b) {
  int sum = 0;
  for (size_t i = 0; i < kSize; ++i) sum += std::abs(a[i] - b[i]);
  return 1.0 * sum / kSize;
}

class FingerprintMatcher {
 public:
  // All images of a fixed camera are alike, so a copy must also be twice as
  // near as a typical calibration image is to its nearest neighbor.
  explicit FingerprintMatcher(const std::set<ImageFingerprint>& fingerprints)
      : fingerprints_(fingerprints.begin(), fingerprints.end()) {
    std::vector<double> spacings;
    for (const auto& query : Spread(fingerprints_, kMaxSpacingQueryCount)) {
      double& nearest = spacings.emplace_back(2 * kMaxMeanDifference);
      for (const ImageFingerprint& other : fingerprints_) {
        if (other != query)
          nearest = std::min(nearest, ComputeMeanDifference(query, other));
      }
    }
    std::ranges::sort(spacings);
    if (!spacings.empty()) max_difference_ = spacings[spacings.size() / 2] / 2;
  }

  bool Contains(const ImageFingerprint& query) const {
    const auto is_near = [](int a, int b) {
      return std::abs(a - b) <= kMaxFingerprintCellDifference;
    };
    return std::ranges::any_of(fingerprints_, [&](const auto& other) {
      return std::ranges::equal(query, other, is_near) &&
             ComputeMeanDifference(query, other) <= max_difference_;
    });
  }

 private:
  std::vector<ImageFingerprint> fingerprints_;
  double max_difference_ = 0;
};

std::vector<LabelledBox> GetRelativeBoxes(const Dataset& dataset, int index,
                                          const ImageIdentity& image) {
  std::vector<LabelledBox> boxes = dataset.samples[index].boxes;
  if (dataset.relative_boxes) return boxes;
  for (LabelledBox& box : boxes) {
    box.x /= image.width;
    box.width /= image.width;
    box.y /= image.height;
    box.height /= image.height;
  }
  return boxes;
}

// An object too small to change the thumbnail still makes two images distinct.
bool HaveSameLabels(const Dataset& dataset,
                    std::span<const ImageIdentity> images, int a, int b) {
  if (dataset.samples[a].label != dataset.samples[b].label ||
      dataset.samples[a].boxes.size() != dataset.samples[b].boxes.size())
    return false;
  const std::vector<LabelledBox> others =
      GetRelativeBoxes(dataset, b, images[b]);
  return std::ranges::all_of(
      GetRelativeBoxes(dataset, a, images[a]), [&](const LabelledBox& box) {
        return std::ranges::any_of(others, [&](const LabelledBox& other) {
          return box.label == other.label && Overlap(box, other) >= 0.5;
        });
      });
}

}  // namespace

void AddFingerprint(const Thumbnail& thumbnail,
                    format::Provenance& provenance) {
  const ImageFingerprint fingerprint = ComputeFingerprint(thumbnail);
  provenance.add_calibration_fingerprints(
      std::string(fingerprint.begin(), fingerprint.end()));
}

void CalibrationImages::AddRecorded(const format::Provenance& provenance) {
  hashes.insert_range(provenance.calibration_sha256());
  hashes.insert_range(provenance.tuning_sha256());
  for (const std::string& bytes : provenance.calibration_fingerprints()) {
    ImageFingerprint fingerprint;
    if (bytes.size() != fingerprint.size()) continue;
    std::ranges::copy(bytes, fingerprint.begin());
    fingerprints.insert(fingerprint);
  }
}

absl::Status CalibrationImages::AddFiles(
    std::span<const std::filesystem::path> paths, int threads) {
  std::vector<ImageIdentity> images(paths.size());
  KILN_RETURN_IF_ERROR(ThreadPool(threads).RunChecked(
      std::ssize(paths), [&](int64_t i, int) -> absl::Status {
        KILN_ASSIGN_OR_RETURN(const Image image,
                              ReadImage(paths[i], &images[i].sha256));
        images[i].thumbnail = MakeThumbnail(image);
        return absl::OkStatus();
      }));
  for (const ImageIdentity& image : images) {
    hashes.insert(image.sha256);
    fingerprints.insert(ComputeFingerprint(image.thumbnail));
  }
  return absl::OkStatus();
}

ImageSelection SelectImages(const Dataset& dataset,
                            std::span<const ImageIdentity> images,
                            const CalibrationImages& calibration) {
  const FingerprintMatcher matcher(calibration.fingerprints);
  std::set<std::string_view> seen_hashes;
  ThumbnailIndex scored_thumbnails;
  ImageSelection selection;
  for (int i = 0; i < std::ssize(images); ++i) {
    const ImageIdentity& image = images[i];
    const auto is_duplicate_of = [&](int other) {
      return ComputeMeanDifference(image.thumbnail, images[other].thumbnail) <=
                 kMaxMeanDifference &&
             HaveSameLabels(dataset, images, i, other);
    };
    if (image.sha256.empty()) {
      selection.scored.push_back(i);
    } else if (calibration.hashes.contains(image.sha256) ||
               matcher.Contains(ComputeFingerprint(image.thumbnail))) {
      selection.calibration.push_back(i);
    } else if (!seen_hashes.insert(image.sha256).second ||
               scored_thumbnails.Find(image.thumbnail, is_duplicate_of) >= 0) {
      selection.duplicates.push_back(i);
    } else {
      selection.scored.push_back(i);
      scored_thumbnails.Add(image.thumbnail, i);
    }
  }
  return selection;
}

std::vector<std::filesystem::path> GetSamplePaths(
    const Dataset& dataset, std::span<const int> indices) {
  std::vector<std::filesystem::path> paths;
  for (const int i : indices) paths.push_back(dataset.samples[i].path);
  return paths;
}

}  // namespace kiln
