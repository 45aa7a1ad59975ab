#ifndef KILN_VERIFY_REPORT_REPORT_H_
#define KILN_VERIFY_REPORT_REPORT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "nlohmann/json_fwd.hpp"
#include "verify/diagnose/verification.h"

namespace kiln {

nlohmann::ordered_json VerificationJson(const Verification& result);
std::string VerificationText(const Verification& result);
// One file, with its pictures inside.
absl::StatusOr<std::string> VerificationPage(const Verification& result);

// What a reader must know to weigh the verdict, a sentence each.
std::vector<std::string> VerificationNotes(const Verification& result);
// Such as "NV12 conversion".
std::string StageTitle(const std::string& name);
// The classes whose drop is furthest above noise, or an empty list.
std::vector<PartDrop> WorstClasses(const Verification& result, size_t most);

// The scores of the other outputs and at the score threshold. Each `metric` is
// a title.
std::vector<Drop> ListOtherScores(const Verification& result);

}  // namespace kiln

#endif  // KILN_VERIFY_REPORT_REPORT_H_
