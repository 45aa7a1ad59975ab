#include "farm/analysis/record_audit.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "farm/protocol/records.h"

namespace kiln::farm {

void RecordAudit::Add(const Record& record) {
  ++record_count_;
  Require(record.sequence() == record_count_, "is missing");
  Require(!ended_, "follows the end of the soak");
  Require(record.body_case() != Record::BODY_NOT_SET, "is empty");
  ended_ = EndsSoak(record);
  if (record.has_window()) AddWindow(record.window());
  if (record.has_evaluation()) {
    AddInterval(record.evaluation().start_us(), record.evaluation().end_us());
    soaked_at_evaluation_us_ = soaked_us_;
  }
  if (!record.has_event()) return;
  gap_expected_ = true;
  if (record.event().kind() != Event::FINISHED) return;
  Require(
      spec_.pictures_sha256().empty() ||
          soaked_at_evaluation_us_ >= std::min(soaked_us_, spec_.duration_us()),
      "finishes the soak without its last evaluation");
}

void RecordAudit::AddWindow(const Window& window) {
  AddInterval(window.start_us(), window.end_us());
  if (!window.warmup()) soaked_us_ += window.end_us() - window.start_us();
  Require(window.mismatches() >= 0 && window.mismatches() <= window.checked() &&
              (window.mismatches() > 0 || !window.has_first_mismatch()),
          "has a damaged count of wrong outputs");
  // Version 1 did not number a window's frames.
  Require(window.first_frame() == 0 || window.first_frame() == next_frame_,
          "does not continue the frame numbers");
  next_frame_ += window.checked();
}

void RecordAudit::AddInterval(int64_t start_us, int64_t end_us) {
  Require(start_us >= end_us_ && end_us >= start_us, "is out of order");
  Require(gap_expected_ || start_us == end_us_,
          "follows a gap that no event explains");
  gap_expected_ = false;
  end_us_ = end_us;
}

void RecordAudit::Require(bool condition, std::string_view problem) {
  if (!condition && violation_.empty())
    violation_ = absl::StrCat("record ", record_count_, " ", problem);
}

}  // namespace kiln::farm
