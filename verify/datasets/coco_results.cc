#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "verify/datasets/coco.h"

namespace kiln {

std::string CocoResultsText(const DetectedBoxes& detected,
                            const Dataset& dataset) {
  using Json = nlohmann::json;
  const auto json = [](const CocoId& id) {
    return std::visit([](const auto& value) { return Json(value); }, id);
  };
  const std::vector<CocoId>& categories = dataset.category_ids;
  std::string text = "[";
  for (size_t i = 0; i < detected.size(); ++i) {
    for (const LabelledBox& box : detected[i]) {
      if (!categories.empty() && box.label >= categories.size()) continue;
      Json entry = {
          {"image_id", json(dataset.samples[i].id)},
          {"category_id",
           categories.empty() ? Json(box.label) : json(categories[box.label])},
          {"bbox", {box.x, box.y, box.width, box.height}},
          {"score", box.score}};
      if (dataset.geometry == Geometry::kKeypoints) {
        entry["keypoints"] = box.outline->keypoints;
      } else if (dataset.geometry == Geometry::kMasks) {
        const RunMask& mask = box.outline->mask;
        entry["segmentation"] = {{"size", {mask.height, mask.width}},
                                 {"counts", RunsText(mask)}};
      }
      absl::StrAppend(
          &text, text.size() > 1 ? ",\n" : "\n",
          entry.dump(-1, ' ', false, Json::error_handler_t::replace));
    }
  }
  return text + "\n]\n";
}

}  // namespace kiln
