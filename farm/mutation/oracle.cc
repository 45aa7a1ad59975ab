#include "farm/mutation/oracle.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "farm/mutation/random.h"

namespace kiln::mutation {
namespace {

constexpr int kOracleCellCount = 9000;

struct ScoredBox {
  float score;
  // With the cell's object, or 0 if that is of another class.
  float iou;
};

// The area under the precision envelope, averaged over IoU thresholds from 0.5
// to 0.95. Each cell gives one box, so no object is matched twice.
double ComputeAveragePrecision(std::vector<ScoredBox> boxes, int object_count) {
  constexpr int kThresholdCount = 10;
  std::ranges::sort(boxes, std::greater(), &ScoredBox::score);
  double sum = 0;
  for (int t = 0; t < kThresholdCount; ++t) {
    std::vector<double> precisions;
    for (int rank = 0; rank < std::ssize(boxes); ++rank) {
      if (boxes[rank].iou < 0.5 + 0.05 * t) continue;
      precisions.push_back(static_cast<double>(precisions.size() + 1) /
                           (rank + 1));
    }
    double envelope = 0;
    for (const double precision : std::views::reverse(precisions))
      sum += envelope = std::max(envelope, precision);
  }
  return sum / kThresholdCount / object_count;
}

}  // namespace

TrueScore ComputeTrueScore(const Network& network, Task task,
                           const Preprocessing& preprocessing,
                           std::span<const Cell> cells) {
  std::array<int, kClassCount> object_counts = {};
  std::array<int, kClassCount> correct_counts = {};
  std::array<std::vector<ScoredBox>, kClassCount> boxes;
  for (const Cell& cell : cells) {
    const CellResult result =
        RunNetwork(network, task, PreprocessCell(cell, preprocessing));
    if (cell.label != kNoObject) {
      ++object_counts[cell.label];
      if (result.GetBestClass() == cell.label) ++correct_counts[cell.label];
    }
    for (int c = 0; task == Task::kDetector && c < kClassCount; ++c) {
      // COCO's scoring threshold.
      if (result.scores[c] < 0.001f) continue;
      boxes[c].push_back(
          {result.scores[c],
           c == cell.label ? ComputeIou(result.box, cell.box) : 0});
    }
  }
  TrueScore score;
  for (int c = 0; c < kClassCount; ++c) {
    const int object_count = std::max(object_counts[c], 1);
    if (task == Task::kDetector) {
      score.by_class[c] = ComputeAveragePrecision(boxes[c], object_count);
      score.overall += score.by_class[c] / kClassCount;
    } else {
      const double correct_count = correct_counts[c];
      score.by_class[c] = correct_count / object_count;
      score.overall += correct_count / static_cast<double>(cells.size());
    }
  }
  return score;
}

Oracle::Oracle(const Network& healthy_network, Task task) : task_(task) {
  Random random(1);
  cells_ = DrawCells(task, kOracleCellCount / GetCellCount(task), random);
  healthy_score_ = ComputeTrueScore(healthy_network, task, {}, cells_);
}

TrueLoss Oracle::MeasureLoss(const Network& network,
                             const Preprocessing& preprocessing,
                             std::span<const Cell> cells) const {
  const TrueScore score =
      ComputeTrueScore(network, task_, preprocessing, cells);
  TrueLoss loss = {.overall = 1 - score.overall / healthy_score_.overall};
  for (int c = 0; c < kClassCount; ++c) {
    loss.worst_class = std::max(
        loss.worst_class, 1 - score.by_class[c] / healthy_score_.by_class[c]);
  }
  return loss;
}

}  // namespace kiln::mutation
