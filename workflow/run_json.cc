#include "workflow/run_json.h"

#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "vision/core/decode.h"
#include "workflow/json.h"

namespace kiln {
namespace {

// Run-length encodes the pixels in row-major order, starting with zeros.
Json MaskToJson(const Mask& mask) {
  std::vector<int64_t> runs = {0};
  for (const uint8_t pixel : mask.pixels) {
    if (pixel == runs.size() % 2) runs.push_back(0);
    ++runs.back();
  }
  return {{"left", mask.left},
          {"top", mask.top},
          {"width", mask.width},
          {"height", mask.height},
          {"runs", runs}};
}

Json ResultsToJson(const Results& results, const format::Metadata& metadata) {
  Json list = Json::array();
  const auto add = [&](int label, float score) {
    list.push_back({{"class", label},
                    {"name", ClassName(metadata, label)},
                    {"score", score}});
  };
  for (const auto& [label, score] : results.classes) add(label, score);
  for (const auto& [box, score, label] : results.detections) {
    add(label, score);
    list.back()["box"] = {box.left, box.top, box.right, box.bottom};
  }
  for (size_t i = 0; i < results.masks.size(); ++i)
    list[i]["mask"] = MaskToJson(results.masks[i]);
  for (size_t i = 0; i < results.keypoints.size(); ++i) {
    for (const auto& [x, y, score] : results.keypoints[i])
      list[i]["keypoints"].push_back({x, y, score});
  }
  return list;
}

}  // namespace

std::string ToJson(const RunRecord& record) {
  Json json = {{"input", record.input.string()}};
  if (record.frame)
    json.update({{"frame", *record.frame}, {"seconds", record.seconds}});
  if (record.digest) json["digest"] = absl::StrFormat("%08x", *record.digest);
  if (record.width > 0)
    json.update({{"width", record.width}, {"height", record.height}});
  for (const TensorInfo& output : record.outputs)
    json["outputs"].push_back(TensorToJson(output));
  if (record.results) {
    const format::Metadata& metadata = record.model->metadata();
    json[metadata.decoder().has_classifier() ? "classes" : "detections"] =
        ResultsToJson(*record.results, metadata);
  }
  return SerializeJson(json);
}

absl::Status RunJsonWriter::Add(const RunRecord& record) {
  const std::string text =
      absl::StrCat(file_ ? ",\n    " : "",
                   absl::StrReplaceAll(ToJson(record), {{"\n", "\n    "}}));
  if (!file_) file_.reset(std::tmpfile());
  if (file_ && std::fputs(text.c_str(), file_.get()) >= 0 &&
      std::fflush(file_.get()) == 0)
    return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "keeping the results in /tmp");
}

void RunJsonWriter::Write(const RunResult& result, std::ostream& stream) {
  stream << "{\n  \"isa\": " << SerializeJson(result.isa)
         << (result.simulated ? ",\n  \"simulated\": true" : "")
         << ",\n  \"results\": [\n    ";
  if (file_) std::rewind(file_.get());
  std::array<char, 1 << 16> block;
  while (file_ && std::feof(file_.get()) == 0 &&
         std::ferror(file_.get()) == 0) {
    stream.write(block.data(),
                 std::fread(block.data(), 1, block.size(), file_.get()));
  }
  stream << "\n  ]\n}\n" << std::flush;
}

}  // namespace kiln
