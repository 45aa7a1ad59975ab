#ifndef KILN_FARM_ANALYSIS_MEMORY_TREND_H_
#define KILN_FARM_ANALYSIS_MEMORY_TREND_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "farm/analysis/summary.h"

// Leaks anywhere on a board. System-wide readings also move with the page cache
// and with other processes, so only a sustained, even loss counts.
namespace kiln::farm {

struct MemoryLeak {
  enum Source : uint8_t {
    // The resident memory of the process that runs the model.
    kRunner,
    // No process's memory accounts for it.
    kDriver,
    kOtherProcesses,
  };

  Source source = kDriver;
  // An index into Board.sensors.
  int sensor = 0;
  double mib_per_hour = 0;
  // What it could still take when the soak ended, if that is known.
  std::optional<double> remaining_mib;
};

// Fastest first. Empty for a soak of under an hour.
std::vector<MemoryLeak> FindMemoryLeaks(const Board& board,
                                        const SoakSummary& summary);

// A clause such as `"free cma" fell by 9 MiB an hour outside any process, as in
// a driver's leak`.
std::string DescribeMemoryLeak(const Board& board, const MemoryLeak& leak);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_MEMORY_TREND_H_
