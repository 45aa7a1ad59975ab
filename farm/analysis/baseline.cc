#include "farm/analysis/baseline.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "farm/analysis/diagnosis.h"
#include "farm/analysis/levels.h"

namespace kiln::farm {
namespace {

using absl::StrCat;
using Figures = Baseline::Figures;

// For p99.
constexpr int64_t kLeastFrames = 1000;

bool HaveSameDataAndMetric(const Accuracy& before, const Accuracy& now) {
  return before.data_sha256() == now.data_sha256() &&
         before.metric() == now.metric() && before.iou_type() == now.iou_type();
}

bool WasScoredOnBoard(const Baseline& run) {
  return !run.accuracy().measured_on().empty();
}

bool CoversWholeDataset(const Baseline& run) {
  const Accuracy& accuracy = run.accuracy();
  if (run.dataset().image_count() > 0)
    return accuracy.images() == run.dataset().image_count();
  // Before run.json version 3, the host excluded nothing else.
  return !WasScoredOnBoard(run) && accuracy.images_left_out() == 0;
}

// For two runs on the same dataset.
bool ScoredSameImages(const Baseline& before, const Baseline& now) {
  if (before.accuracy().images() != now.accuracy().images()) return false;
  if (CoversWholeDataset(before) || CoversWholeDataset(now)) return true;
  if (WasScoredOnBoard(before) != WasScoredOnBoard(now)) return false;
  if (WasScoredOnBoard(now)) {
    // When version 1 was written, the count alone selected the images.
    return before.format_version() == 1 ||
           before.board_score().images_sha256() ==
               now.board_score().images_sha256();
  }
  const std::string& before_hash = before.accuracy().scored_images_sha256();
  const std::string& now_hash = now.accuracy().scored_images_sha256();
  if (!before_hash.empty() && !now_hash.empty()) return before_hash == now_hash;
  // Every edition excludes the calibration and tuning files. A run without the
  // hash excluded only those, so at an equal count the other one did too.
  return before.artifact().has_calibration() &&
         before.artifact().calibration().sha256() ==
             now.artifact().calibration().sha256() &&
         before.artifact().tuning().sha256() ==
             now.artifact().tuning().sha256();
}

std::optional<ScorePair> GetHeadlineScores(const Accuracy& before,
                                           const Accuracy& now) {
  if (!HaveSameDataAndMetric(before, now) || before.images() <= 0 ||
      now.images() <= 0) {
    return std::nullopt;
  }
  return ScorePair{before.compiled(), now.compiled(), now.images()};
}

Gate JudgeScore(const Baseline& before, const Baseline& now, double limit,
                Rules rules) {
  const std::optional<ScorePair> scores =
      rules == Rules::kEdition1 && before.format_version() == 1
          ? GetHeadlineScores(before.accuracy(), now.accuracy())
          : FindComparableScores(before, now);
  std::optional<double> loss;
  if (scores && scores->before > 0)
    loss = 100 * (1 - scores->now / scores->before);
  Gate gate = Compare("baseline_accuracy", "Accuracy lost since the baseline",
                      loss, Bound::kAtMost, limit, "%");
  if (scores && loss) {
    absl::StrAppendFormat(&gate.value_text, ", from %.2f to %.2f",
                          100 * scores->before, 100 * scores->now);
  }
  if (!HaveSameDataAndMetric(before.accuracy(), now.accuracy())) {
    gate.cause =
        "The baseline was scored on other pictures, labels or --iou-type; "
        "qualify both on one set.";
  } else if (!scores && GetHeadlineScores(before.accuracy(), now.accuracy())) {
    gate.cause = StrCat(
        "The baseline's score comes from ", before.accuracy().images(),
        " images of the set and this run's from a different selection of ",
        now.accuracy().images(),
        "; qualify both with the same --eval-pictures, and with calibration "
        "images that are not in --data.");
  }
  return gate;
}

std::vector<const Figures*> Peers(const Baseline& before,
                                  const Figures& board) {
  std::vector<const Figures*> peers;
  for (const Figures& old : before.boards()) {
    if (old.setting() != board.setting() ||
        old.simulated() != board.simulated() || old.frames() < kLeastFrames)
      continue;
    if (old.name() == board.name()) return {&old};
    peers.push_back(&old);
  }
  return peers;
}

Figures SummarizeBoardFigures(const Soak& soak, const SoakSummary& summary) {
  const Board& board = soak.board();
  const SoakSpec& spec = soak.spec();
  Figures figures;
  figures.set_name(board.name());
  figures.set_setting(StrCat(KindOf(board), "/", spec.threads(), " threads/",
                             spec.fps(), " fps/", spec.companions_size(),
                             " companions"));
  figures.set_simulated(board.simulated());
  figures.set_frames(summary.steady.count());
  figures.set_median_ms(summary.steady.Ms(0.5));
  figures.set_p99_ms(summary.steady.Ms(0.99));
  figures.set_peak_memory_mib(
      Peak(board, summary, Sensor::RUNNER_MEMORY).value_or(0));
  if (summary.steady.seconds > 0) figures.set_fps(summary.steady.fps());
  figures.set_peak_celsius(
      Peak(board, summary, Sensor::TEMPERATURE).value_or(0));
  *figures.mutable_facts() = board.facts();
  if (!soak.self_test().isa().empty())
    (*figures.mutable_facts())["isa"] = soak.self_test().isa();
  return figures;
}

void UpdateBoardScore(const Soak& soak, const SoakSummary& summary,
                      Baseline& baseline) {
  const auto first = std::ranges::find_if(
      summary.evaluations,
      [](const Evaluation& each) { return !each.metric().empty(); });
  if (first == summary.evaluations.end() ||
      (baseline.has_board_score() &&
       first->score() >= baseline.board_score().score())) {
    return;
  }
  Baseline::BoardScore& score = *baseline.mutable_board_score();
  score.set_score(first->score());
  score.set_image_count(first->pictures());
  score.set_images_sha256(soak.spec().pictures_sha256());
}

}  // namespace

Baseline MakeBaseline(const Run& run, std::span<const SoakSummary> summaries) {
  Baseline baseline;
  baseline.set_format_version(kBaselineFormatVersion);
  baseline.set_started(run.started());
  *baseline.mutable_artifact() = run.artifact();
  *baseline.mutable_accuracy() = run.accuracy();
  *baseline.mutable_release() = run.release();
  if (run.has_dataset()) *baseline.mutable_dataset() = run.dataset();
  for (int i = 0; i < run.soaks_size(); ++i) {
    *baseline.add_boards() = SummarizeBoardFigures(run.soaks(i), summaries[i]);
    UpdateBoardScore(run.soaks(i), summaries[i], baseline);
  }
  if (!run.soaks().empty()) {
    SoakSpec& spec = *baseline.mutable_spec() = run.soaks(0).spec();
    spec.clear_id();
    spec.clear_frames();
  }
  return baseline;
}

std::optional<ScorePair> FindComparableScores(const Baseline& before,
                                              const Baseline& now) {
  const std::optional<ScorePair> headline =
      GetHeadlineScores(before.accuracy(), now.accuracy());
  if (!headline || ScoredSameImages(before, now)) return headline;
  // Before run.json version 3, boards scored boxes whatever --iou-type was.
  const std::string& images = now.board_score().images_sha256();
  if (!now.accuracy().iou_type().empty() || images.empty() ||
      images != before.board_score().images_sha256()) {
    return std::nullopt;
  }
  return ScorePair{before.board_score().score(), now.board_score().score(),
                   now.board_score().image_count(), true};
}

double GetBaselineFigure(const Baseline& before, const Figures& board,
                         double (Figures::*figure)() const) {
  std::vector<double> values;
  for (const Figures* peer : Peers(before, board))
    values.push_back((peer->*figure)());
  return values.empty() ? 0 : Median(values);
}

std::vector<Gate> JudgeRegressions(const Baseline& before, const Baseline& now,
                                   const Policy& policy, Rules rules) {
  std::vector<Gate> gates = {JudgeScore(
      before, now, policy.max_accuracy_regression_percent.value_or(0), rules)};
  for (const Figures& board : now.boards()) {
    const auto judge = [&](const char* id, const char* title,
                           double (Figures::*figure)() const,
                           std::optional<double> limit, const char* unit) {
      const double from = GetBaselineFigure(before, board, figure);
      const double to = (board.*figure)();
      const bool measured =
          from > 0 && to > 0 && board.frames() >= kLeastFrames;
      Gate& gate = gates.emplace_back(Compare(
          id, title,
          measured ? std::optional(100 * (to / from - 1)) : std::nullopt,
          Bound::kAtMost, limit.value_or(0), "%"));
      gate.board = board.name();
      if (measured) {
        absl::StrAppend(&gate.value_text, ", from ", Quantity(from, ""), " to ",
                        Quantity(to, unit));
      }
      if (board.frames() < kLeastFrames)
        gate.cause = StrCat(title, " needs ", kLeastFrames, " frames.");
      if (Peers(before, board).empty()) {
        gate.cause = StrCat("The baseline has no ", kLeastFrames,
                            " frames from a board of this kind, with the same "
                            "threads, pace and companions.");
      }
    };
    judge("baseline_median", "Rise in median latency since the baseline",
          &Figures::median_ms, policy.max_median_regression_percent, "ms");
    judge("baseline_p99", "Rise in p99 since the baseline", &Figures::p99_ms,
          policy.max_p99_regression_percent, "ms");
    judge("baseline_memory", "Rise in memory since the baseline",
          &Figures::peak_memory_mib, policy.max_memory_regression_percent,
          "MiB");
  }
  return gates;
}

}  // namespace kiln::farm
