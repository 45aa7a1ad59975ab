#ifndef KILN_FARM_ANALYSIS_LEVELS_H_
#define KILN_FARM_ANALYSIS_LEVELS_H_

#include <span>
#include <vector>

namespace kiln::farm {

// Of at least one value. Of an even number, the upper of the middle two.
double Median(std::vector<double> values);

// How far a series' values stray from their level, estimated from neighbours so
// that steps and trends do not count.
double Noise(std::span<const double> series);

// A stretch [first, end) of a series between change points.
struct Level {
  int first = 0;
  int end = 0;
  double median = 0;
};

// Splits a series, largest change first, wherever its level moves by
// `least_step` and by well over its noise. A level has at least three values,
// unless the series has fewer.
std::vector<Level> FindLevels(std::span<const double> series, double least_step,
                              int most_levels);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_LEVELS_H_
