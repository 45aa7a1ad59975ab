#include "farm/report/artifact.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "farm/protocol/limits.h"

namespace kiln::farm {
namespace {

void DescribeImageSet(
    const google::protobuf::RepeatedPtrField<std::string>& file_hashes,
    ImageSet& set) {
  std::vector<std::string> sorted(file_hashes.begin(), file_hashes.end());
  std::ranges::sort(sorted);
  set.set_image_count(file_hashes.size());
  set.set_sha256(Sha256(absl::StrJoin(sorted, "")));
}

}  // namespace

bool NeedsPlugin(const Artifact& artifact) {
  return !artifact.runner().empty() && artifact.runner() != kKilnRunner;
}

bool IsOpaque(const Artifact& artifact) {
  return NeedsPlugin(artifact) && !artifact.delegated();
}

void DescribeContract(const format::Metadata& metadata, Artifact& artifact) {
  if (metadata.has_preprocess())
    *artifact.mutable_preprocess() = metadata.preprocess();
  if (metadata.has_decoder()) *artifact.mutable_decoder() = metadata.decoder();
  const format::Provenance& provenance = metadata.provenance();
  if (!provenance.calibration_sha256().empty()) {
    DescribeImageSet(provenance.calibration_sha256(),
                     *artifact.mutable_calibration());
  }
  if (!provenance.tuning_sha256().empty())
    DescribeImageSet(provenance.tuning_sha256(), *artifact.mutable_tuning());
}

}  // namespace kiln::farm
