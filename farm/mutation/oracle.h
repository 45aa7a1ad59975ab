#ifndef KILN_FARM_MUTATION_ORACLE_H_
#define KILN_FARM_MUTATION_ORACLE_H_

#include <array>
#include <span>
#include <vector>

#include "farm/mutation/dataset.h"
#include "farm/mutation/model.h"
#include "farm/mutation/network.h"

namespace kiln::mutation {

struct TrueScore {
  // mAP50-95 or top-1.
  double overall = 0;
  std::array<double, kClassCount> by_class = {};
};

// Fractions of the healthy scores.
struct TrueLoss {
  double overall = 0;
  double worst_class = 0;

  // Over the default budget, or over half of a class's score.
  bool IsMaterial() const { return overall > 0.02 || worst_class > 0.5; }
};

// Scores `network` with code that shares nothing with Kiln's.
TrueScore ComputeTrueScore(const Network& network, Task task,
                           const Preprocessing& preprocessing,
                           std::span<const Cell> cells);

// Measures what damage costs on a set that no qualification sees.
class Oracle {
 public:
  Oracle(const Network& healthy_network, Task task);

  const std::vector<Cell>& cells() const { return cells_; }
  const TrueScore& healthy_score() const { return healthy_score_; }

  // `cells` are cells(), perhaps with other labels.
  TrueLoss MeasureLoss(const Network& network,
                       const Preprocessing& preprocessing,
                       std::span<const Cell> cells) const;

 private:
  Task task_;
  std::vector<Cell> cells_;
  TrueScore healthy_score_;
};

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_ORACLE_H_
