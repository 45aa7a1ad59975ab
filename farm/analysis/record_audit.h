#ifndef KILN_FARM_ANALYSIS_RECORD_AUDIT_H_
#define KILN_FARM_ANALYSIS_RECORD_AUDIT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "farm/protocol/soak.pb.h"

namespace kiln::farm {

// Checks a soak's records, in order, against the invariants of soak.proto. A
// dropped or altered record may have held the wrong outputs or the crash.
class RecordAudit {
 public:
  explicit RecordAudit(const SoakSpec& spec) : spec_(spec) {}

  void Add(const Record& record);
  // The first violation, such as "record 7 follows a gap that no event
  // explains". Empty if there is none.
  const std::string& violation() const { return violation_; }

 private:
  void AddWindow(const Window& window);
  void AddInterval(int64_t start_us, int64_t end_us);
  void Require(bool condition, std::string_view problem);

  const SoakSpec& spec_;
  std::string violation_;
  int64_t record_count_ = 0;
  int64_t end_us_ = 0;
  int64_t next_frame_ = 1;
  int64_t soaked_us_ = 0;
  int64_t soaked_at_evaluation_us_ = 0;
  // The runner takes time to start, at first and after each event.
  bool gap_expected_ = true;
  bool ended_ = false;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_RECORD_AUDIT_H_
