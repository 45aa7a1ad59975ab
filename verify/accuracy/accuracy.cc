#include "verify/accuracy/accuracy.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace kiln {
namespace {

// A bootstrap over fewer images says little about other images.
constexpr int kMinImagesToPass = 20;
constexpr int kMinImagesToFail = 5;
// No dataset is this large.
constexpr double kMaxImageCount = 1e7;

}  // namespace

AccuracyDecision JudgeDrop(const Drop& drop, double budget) {
  using enum Verdict;
  const double allowed = budget * std::max(drop.reference, 0.0);
  if (drop.image_count > 0 && drop.reference <= 0) {
    return {kInconclusive,
            "The float model scores nothing on this set; check the labels and "
            "the preprocessing.",
            allowed};
  }
  const std::string measurement = absl::StrFormat(
      "The drop in %s, from %.2f to %.2f, is %s", drop.metric,
      100 * drop.reference, 100 * drop.candidate,
      FormatLoss(drop.drop, drop.low, drop.high, drop.reference));
  const std::string limit = absl::StrFormat("the %g%% allowed", 100 * budget);
  if (drop.low > allowed && drop.image_count >= kMinImagesToFail) {
    return {kFail, absl::StrFormat("%s, past %s.", measurement, limit),
            allowed};
  }
  if (drop.image_count < kMinImagesToPass) {
    return {kInconclusive,
            absl::StrFormat(
                "A verdict needs at least %d distinct images that the model "
                "was not calibrated on, and the set has %d.",
                kMinImagesToPass, drop.image_count),
            allowed};
  }
  if (drop.high <= allowed) {
    return {kPass, absl::StrFormat("%s, within %s.", measurement, limit),
            allowed};
  }
  return {
      kInconclusive,
      absl::StrFormat("%s, which may be either side of %s; more images would "
                      "narrow it.",
                      measurement, limit),
      allowed};
}

// The bootstrap interval narrows with the square root of the image count, and
// the blind spot with the count itself.
int64_t EstimateAdditionalImageCount(const Drop& drop, double budget) {
  const AccuracyDecision decision = JudgeDrop(drop, budget);
  if (decision.verdict != Verdict::kInconclusive || drop.reference <= 0)
    return 0;
  const double margin = decision.allowed_drop - drop.drop;
  const double half_width =
      (margin > 0 ? drop.bootstrap_high : drop.low) - drop.drop;
  const double growth =
      std::max(std::pow(half_width / margin, 2), drop.blind_spot / margin);
  const double required =
      std::max<double>(growth * drop.image_count, kMinImagesToPass);
  if (!(required < kMaxImageCount)) return 0;
  // Rounded up to two significant digits.
  const double additional = std::max(required - drop.image_count, 1.0);
  const double unit =
      std::pow(10, std::max(std::floor(std::log10(additional)) - 1, 0.0));
  return std::ceil(additional / unit) * unit;
}

int64_t GetMinImageCount(bool is_classifier, double budget) {
  if (!is_classifier) return kMinImagesToPass;
  // A classifier's interval reaches at least 3 / n above its drop.
  return static_cast<int64_t>(std::clamp<double>(
      std::ceil(3 / budget - 1e-9), kMinImagesToPass, kMaxImageCount));
}

std::string FormatLoss(double drop, double low, double high, double reference) {
  const double percent = 100 / reference;
  return absl::StrFormat("%.2f%% (95%% interval %.2f%% to %.2f%%)",
                         drop * percent, low * percent, high * percent);
}

}  // namespace kiln
