#include "verify/accuracy/class_checks.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace kiln {
namespace {

// For each family of tests.
constexpr double kSignificance = 0.001;
// Weak classes are often confused, so the errors must also outnumber the
// correct predictions by this factor.
constexpr int64_t kMinConfusionRatio = 3;
// Resampling fewer images or objects gives an interval that is too narrow.
constexpr int64_t kMinSubsetImageCount = 10;
constexpr int64_t kMinSubsetObjectCount = 30;
// A subset may always lose this much score, however low its reference is.
constexpr double kMinAllowedSubsetDrop = 0.02;
constexpr size_t kMaxNamedCount = 5;

// P(X >= successes) for X ~ Binomial(trials, probability).
double ComputeBinomialTail(int64_t successes, int64_t trials,
                           double probability) {
  const auto k = static_cast<double>(successes);
  const auto n = static_cast<double>(trials);
  // No caller distinguishes values of about 0.5 or more.
  if (probability >= 1 || k <= n * probability) return 1;
  if (successes > trials || probability <= 0) return 0;
  int sign = 0;
  double term =
      std::exp(lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) -
               lgamma_r(n - k + 1, &sign) + k * std::log(probability) +
               (n - k) * std::log1p(-probability));
  double sum = 0;
  for (int64_t i = successes; i <= trials && term > 1e-12 * sum; ++i) {
    sum += term;
    term *= static_cast<double>(trials - i) / static_cast<double>(i + 1) *
            probability / (1 - probability);
  }
  return sum;
}

bool IsSystematic(int64_t error_count, int64_t correct_count,
                  double significance) {
  return error_count / kMinConfusionRatio >= correct_count &&
         ComputeBinomialTail(error_count, error_count + correct_count, 0.5) <
             significance;
}

// By the normal approximation to the bootstrap distribution.
bool IsScoreLost(const PairedScore& score, double max_drop,
                 double significance) {
  const double excess =
      score.reference() - score.candidate() -
      std::max(max_drop * score.reference(), kMinAllowedSubsetDrop);
  const double standard_error = (score.drop_high() - score.drop_low()) / 3.92;
  return excess > 0 &&
         std::erfc(excess / standard_error / std::numbers::sqrt2) / 2 <
             significance;
}

std::string DescribeSubsetLoss(const SubsetScore& subset) {
  const PairedScore& score = subset.score();
  std::string text =
      absl::StrFormat("'%s' falls from %.2f to %.2f", subset.name(),
                      100 * score.reference(), 100 * score.candidate());
  if (subset.lost_image_count() >= 1) {
    absl::StrAppendFormat(&text, " and is missed in %.0f of %d images",
                          subset.lost_image_count(),
                          subset.found_image_count());
  }
  return text;
}

std::string JoinFindings(std::span<const std::string> findings) {
  const auto named = findings.first(std::min(findings.size(), kMaxNamedCount));
  std::string text = absl::StrJoin(named, "; ");
  if (named.size() < findings.size())
    absl::StrAppend(&text, "; and ", findings.size() - named.size(), " more");
  return text;
}

// Passes if `findings` is empty.
AccuracyCheck CreateCountCheck(std::string id, std::string title,
                               std::string_view prefix,
                               std::span<const std::string> findings,
                               std::string_view suffix = ".") {
  AccuracyCheck check = {.id = std::move(id),
                         .title = std::move(title),
                         .verdict = Verdict::kPass,
                         .value = findings.size()};
  if (findings.empty()) return check;
  check.verdict = Verdict::kFail;
  check.reason = absl::StrCat(prefix, JoinFindings(findings), suffix);
  return check;
}

// The rate at which a healthy class may lose images: twice the other classes'
// rate, and at least 10%.
double EstimateBackgroundLossRate(const AccuracyDetails& details,
                                  const SubsetScore& excluded) {
  double lost = 0;
  double found = 1;
  for (const SubsetScore& subset : details.classes()) {
    if (&subset == &excluded) continue;
    lost += std::abs(subset.lost_image_count());
    found += static_cast<double>(subset.found_image_count());
  }
  return std::max(2 * lost / found, 0.1);
}

}  // namespace

AccuracyCheck JudgeClassPairing(const AccuracyDetails& details) {
  const double corrected = kSignificance / std::max(details.classes_size(), 1);
  std::vector<std::string> findings;
  bool is_in_reference = false;
  const auto add_finding = [&](const ClassConfusion& confusion,
                               std::string text) {
    findings.push_back(std::move(text));
    is_in_reference |= 2 * confusion.reference_count() >= confusion.count();
  };
  if (const ClassConfusion& shifted = details.class_offset().confusion();
      IsSystematic(shifted.count(), shifted.correct_count(), corrected / 2)) {
    add_finding(
        shifted,
        absl::StrFormat("class ids are off by %+d in %d images, so "
                        "that '%s' is predicted as '%s'",
                        details.class_offset().offset(), shifted.count(),
                        shifted.labelled_class(), shifted.predicted_class()));
  }
  for (const ClassConfusion& confusion : details.confusions()) {
    const int64_t both_count = confusion.count() + confusion.reverse_count();
    // Few pairs of a healthy model come near a mutual exchange, so that test
    // needs no correction.
    if (confusion.reverse_count() > 0 &&
        IsSystematic(both_count, confusion.correct_count(), kSignificance)) {
      add_finding(confusion,
                  absl::StrFormat("'%s' and '%s' are swapped in %d images and "
                                  "correct in %d",
                                  confusion.labelled_class(),
                                  confusion.predicted_class(), both_count,
                                  confusion.correct_count()));
    } else if (IsSystematic(confusion.count(), confusion.correct_count(),
                            corrected)) {
      add_finding(
          confusion,
          absl::StrFormat("'%s' is predicted as '%s' in %d images",
                          confusion.labelled_class(),
                          confusion.predicted_class(), confusion.count()));
    }
  }
  return CreateCountCheck(
      "class_pairing", "Mismatched classes",
      "The model's classes do not match the labels: ", findings,
      is_in_reference ? ". The float model agrees with it, so check --names "
                        "and the labels' class ids."
                      : ".");
}

AccuracyCheck JudgeClassDrops(const AccuracyDetails& details, double max_drop) {
  // Each class has two tests.
  const double corrected =
      kSignificance / std::max(details.classes_size(), 1) / 2;
  std::vector<std::string> lost, suspected;
  for (const SubsetScore& subset : details.classes()) {
    const int64_t found_count = subset.found_image_count();
    const auto lost_count = static_cast<int64_t>(
        std::clamp(subset.lost_image_count() + 1e-9, 0.0, 1e15));
    if (ComputeBinomialTail(lost_count, found_count, max_drop) < corrected ||
        (subset.image_count() >= kMinSubsetImageCount &&
         IsScoreLost(subset.score(), max_drop, corrected))) {
      lost.push_back(DescribeSubsetLoss(subset));
    } else if (max_drop < 1 && lost_count > 0 && lost_count == found_count &&
               ComputeBinomialTail(lost_count, found_count,
                                   EstimateBackgroundLossRate(
                                       details, subset)) < 4 * corrected) {
      suspected.push_back(DescribeSubsetLoss(subset));
    }
  }
  const std::string limit = absl::StrFormat("over %g%%", 100 * max_drop);
  AccuracyCheck check =
      CreateCountCheck("class_drop", "Classes that lose " + limit,
                       absl::StrCat("A class loses ", limit, ": "), lost);
  if (lost.empty() && !suspected.empty()) {
    check.verdict = Verdict::kInconclusive;
    check.reason =
        absl::StrCat("A class may be dead: ", JoinFindings(suspected),
                     "; add images of it.");
  }
  return check;
}

AccuracyCheck JudgeSizeDrops(const AccuracyDetails& details, double max_drop) {
  std::vector<std::string> lost;
  for (const SubsetScore& subset : details.sizes()) {
    if (subset.object_count() >= kMinSubsetObjectCount &&
        IsScoreLost(subset.score(), max_drop,
                    kSignificance / details.sizes_size()))
      lost.push_back(DescribeSubsetLoss(subset));
  }
  const std::string limit = absl::StrFormat("over %g%%", 100 * max_drop);
  return CreateCountCheck("size_drop", "Object sizes that lose " + limit,
                          absl::StrCat("An object size loses ", limit, ": "),
                          lost);
}

}  // namespace kiln
