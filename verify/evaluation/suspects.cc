#include "verify/evaluation/suspects.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "vision/presets/spellings.h"

namespace kiln {
namespace {

using format::Preprocess;
using Channels = std::vector<float>;

// 128 is as good as 127.5, and Caffe's 104 as ImageNet's 103.53.
bool Alike(std::span<const float> a, std::span<const float> b) {
  return std::ranges::equal(a, b, [](float x, float y) {
    return std::abs(x - y) <= 0.01f * std::max(std::abs(x), std::abs(y));
  });
}

// The contract's own, then those of `customs`, which are RGB, that differ.
std::vector<Channels> Choices(std::span<const float> own,
                              std::vector<Channels> customs, bool bgr) {
  std::vector<Channels> choices = {{own.begin(), own.end()}};
  for (Channels& custom : customs) {
    if (bgr) std::ranges::reverse(custom);
    if (custom.size() != own.size())
      custom = Channels(own.size(), custom[custom.size() / 2]);
    if (!Alike(custom, own)) choices.push_back(custom);
  }
  return choices;
}

std::string Contrast(std::string_view flag, std::span<const float> used,
                     std::span<const float> right) {
  return absl::StrCat(" is wrong (", flag, " ", absl::StrJoin(used, ","),
                      ", where ", absl::StrJoin(right, ","), " is right)");
}

}  // namespace

std::vector<Preprocess> OtherNormalizations(const Preprocess& contract) {
  const bool bgr = contract.color() == Preprocess::BGR;
  std::vector<Preprocess> others;
  for (const Channels& mean : Choices(
           contract.mean(), {{0}, {127.5}, {123.675, 116.28, 103.53}}, bgr)) {
    for (const Channels& std :
         Choices(contract.std(), {{1}, {255}, {127.5}, {58.395, 57.12, 57.375}},
                 bgr)) {
      Preprocess& other = others.emplace_back(contract);
      other.mutable_mean()->Assign(mean.begin(), mean.end());
      other.mutable_std()->Assign(std.begin(), std.end());
    }
  }
  others.erase(others.begin());
  return others;
}

std::vector<Preprocess> ListOtherResizeModes(const Preprocess& contract,
                                             bool is_classifier) {
  std::vector<Preprocess> others;
  const auto add_mode = [&](Preprocess::Resize resize) {
    if (resize == contract.resize()) return;
    Preprocess& other = others.emplace_back(contract);
    other.set_resize(resize);
    other.clear_short_side();
  };
  add_mode(Preprocess::STRETCH);
  add_mode(is_classifier ? Preprocess::CROP : Preprocess::LETTERBOX);
  return others;
}

std::string DescribeResizeChange(const Preprocess& from, const Preprocess& to) {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const auto& before,
                       const auto& after) {
    if (before != after) {
      flags.push_back(
          FlagSpelling(absl::StrCat(flag, " ", after, ", not ", before)));
    }
  };
  add("--resize", Preprocess::Resize_Name(from.resize()),
      Preprocess::Resize_Name(to.resize()));
  add("--filter", Preprocess::Filter_Name(from.filter()),
      Preprocess::Filter_Name(to.filter()));
  add("--pad", from.pad(), to.pad());
  if (from.resize() == to.resize())
    add("--short-side", from.short_side(), to.short_side());
  return absl::StrJoin(flags, "; ");
}

Preprocess WithSwappedColor(Preprocess contract) {
  if (contract.color() != Preprocess::GRAY) {
    contract.set_color(contract.color() == Preprocess::RGB ? Preprocess::BGR
                                                           : Preprocess::RGB);
  }
  return contract;
}

std::vector<Mistake> FindMistakes(const Preprocess& used,
                                  const Preprocess& right) {
  std::vector<Mistake> mistakes;
  if (used.color() != right.color()) {
    mistakes.push_back(
        {"swapped_channels",
         used.color() == Preprocess::BGR
             ? "RGB and BGR are swapped (--color bgr, where rgb is right)"
             : "RGB and BGR are swapped (--color rgb, where bgr is right)"});
  }
  if (!Alike(used.mean(), right.mean())) {
    mistakes.push_back(
        {"wrong_mean",
         "the mean" + Contrast("--mean", used.mean(), right.mean())});
  }
  if (!Alike(used.std(), right.std())) {
    mistakes.push_back(
        {"wrong_std",
         "the divisor" + Contrast("--std", used.std(), right.std())});
  }
  if (const std::string change = DescribeResizeChange(right, used);
      !change.empty()) {
    mistakes.push_back({"other_resizing",
                        absl::StrCat("the resizing differs (", change, ")")});
  }
  return mistakes;
}

}  // namespace kiln
