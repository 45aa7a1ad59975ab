#ifndef KILN_FARM_REPORT_RENDER_H_
#define KILN_FARM_REPORT_RENDER_H_

#include <string>
#include <string_view>

#include "farm/report/evidence.h"

namespace kiln::farm {

struct Rendering {
  std::string html;
  std::string json;
  std::string junit;
  std::string markdown;
  // For a terminal.
  std::string text;
};

// The same evidence gives the same bytes.
Rendering Render(const Evidence& evidence);

// Whether a report.json states the evidence's edition and verdicts, gate for
// gate. The wording may differ, as it will between releases.
bool StatesVerdicts(std::string_view json, const Evidence& evidence);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_RENDER_H_
