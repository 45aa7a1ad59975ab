#ifndef KILN_VERIFY_EVALUATION_IMAGE_SELECTION_H_
#define KILN_VERIFY_EVALUATION_IMAGE_SELECTION_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/metadata.pb.h"
#include "verify/datasets/types.h"
#include "verify/evaluation/thumbnail.h"

// Decides which images of a set a verdict counts.
namespace kiln {

struct ImageIdentity {
  // Of the file. Empty if the image was not read.
  std::string sha256;
  Thumbnail thumbnail = {};
  int width = 0;
  int height = 0;
};

// Mean brightness in 8 x 8 cells. A model file stores these in place of
// thumbnails: they are as small as a SHA-256 in hex, and show no detail.
using ImageFingerprint = std::array<uint8_t, 64>;

void AddFingerprint(const Thumbnail& thumbnail, format::Provenance& provenance);

// The images that a model was calibrated or tuned on.
struct CalibrationImages {
  // Older files have no fingerprints, so only exact copies of their images are
  // recognized.
  void AddRecorded(const format::Provenance& provenance);
  // Decodes the files.
  absl::Status AddFiles(std::span<const std::filesystem::path> paths,
                        int threads);

  std::set<std::string> hashes;
  std::set<ImageFingerprint> fingerprints;
};

// Disjoint lists of sample indices, each in ascending order.
struct ImageSelection {
  std::vector<int> scored;
  // Exact and near copies of calibration images.
  std::vector<int> calibration;
  // Exact copies of a scored image, and near copies with the same labels.
  std::vector<int> duplicates;
};

// `images` has one entry for each sample of `dataset`.
ImageSelection SelectImages(const Dataset& dataset,
                            std::span<const ImageIdentity> images,
                            const CalibrationImages& calibration);

std::vector<std::filesystem::path> GetSamplePaths(const Dataset& dataset,
                                                  std::span<const int> indices);

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_IMAGE_SELECTION_H_
