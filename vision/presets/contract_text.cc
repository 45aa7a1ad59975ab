#include "vision/presets/contract_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "vision/presets/spellings.h"

namespace kiln {

std::string FormatPreprocess(const format::Preprocess& preprocess) {
  const PreprocessSpelling spelling = SpellPreprocess(preprocess);
  std::string text = absl::StrCat(
      "--color ", spelling.color, " --mean ",
      absl::StrJoin(preprocess.mean(), ","), " --std ",
      absl::StrJoin(preprocess.std(), ","), " --resize ", spelling.resize,
      preprocess.short_side() > 0
          ? absl::StrCat(" --short-side ", preprocess.short_side())
          : absl::StrCat(" --pad ", preprocess.pad()),
      " --filter ", spelling.filter);
  if (preprocess.has_camera()) {
    absl::StrAppend(&text, " --camera ", spelling.camera, " --yuv ",
                    spelling.yuv);
  }
  return text;
}

std::string FormatDecoder(const format::Decoder& decoder) {
  const std::string text =
      absl::StrCat(GetHeadName(decoder), ", ", decoder.classes(), " classes");
  if (decoder.has_classifier()) {
    const auto& classifier = decoder.classifier();
    return absl::StrCat(
        text, classifier.background() ? " after a background" : "",
        classifier.logits() ? ", from logits" : ", from probabilities");
  }
  return absl::StrCat(text, ", --iou ", decoder.suppression().iou_threshold(),
                      decoder.mask_prototypes() > 0 ? ", masks" : "",
                      decoder.keypoints() > 0 ? ", keypoints" : "");
}

}  // namespace kiln
