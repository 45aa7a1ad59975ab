#ifndef KILN_FARM_TESTING_FAULTS_H_
#define KILN_FARM_TESTING_FAULTS_H_

#include <stdint.h>

// What faults.so does to a process that preloads it. The file that KILN_FAULTS
// names holds one of these, which a test changes while the process runs.
struct KilnFaults {
  // Added to the calendar clock.
  int64_t clock_step_s;
  // Writes to files, but for standard output and error, fail with ENOSPC.
  int32_t disk_full;
  // gRPC's connections are reset as soon as they are used.
  int32_t link_down;
  // How often each of those two has made a call fail.
  int32_t refused_writes;
  int32_t reset_links;
};

#endif  // KILN_FARM_TESTING_FAULTS_H_
