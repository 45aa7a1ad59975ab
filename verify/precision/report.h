#ifndef KILN_VERIFY_PRECISION_REPORT_H_
#define KILN_VERIFY_PRECISION_REPORT_H_

#include <string>

#include "nlohmann/json_fwd.hpp"
#include "verify/precision/recheck.h"
#include "verify/precision/standard.h"

namespace kiln {

// JSON has no infinity, so an infinite ratio is the largest double.
nlohmann::ordered_json ToJson(const Comparison& comparison);
nlohmann::ordered_json ToJson(const Recheck& recheck);

std::string ToText(const Comparison& comparison);
std::string ToText(const Recheck& recheck);

}  // namespace kiln

#endif  // KILN_VERIFY_PRECISION_REPORT_H_
