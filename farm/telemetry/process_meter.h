#ifndef KILN_FARM_TELEMETRY_PROCESS_METER_H_
#define KILN_FARM_TELEMETRY_PROCESS_METER_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace kiln::farm {

// Counts one of the kernel's perf events in a process and the threads that it
// starts later.
class EventCounter {
 public:
  EventCounter(pid_t process, uint32_t type, uint64_t config);
  EventCounter(const EventCounter&) = delete;
  ~EventCounter();

  // Empty where the kernel or the processor does not offer it.
  std::optional<double> Count() const;

 private:
  int file_;
};

// What Linux tells of the process that runs the model. Rates are since they
// were last asked for.
class ProcessMeter {
 public:
  explicit ProcessMeter(pid_t process);

  std::optional<double> ResidentMib() const;
  std::optional<double> FileDescriptors() const;
  std::optional<double> CacheMissMillions();
  std::optional<double> OtherCpuPercent();

 private:
  // How fast one counter rises against another. It stays as it was until that
  // has risen by `least_base`.
  class Rate {
   public:
    std::optional<double> Next(double count, double base, double least_base);

   private:
    std::optional<double> count_;
    double base_ = 0;
    std::optional<double> rate_;
  };

  pid_t process_;
  EventCounter misses_;
  Rate miss_rate_;
  Rate other_share_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_TELEMETRY_PROCESS_METER_H_
