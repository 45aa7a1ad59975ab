#ifndef KILN_CLI_PLACEMENT_H_
#define KILN_CLI_PLACEMENT_H_

#include <string>

#include "workflow/inspect.h"

namespace kiln::cli {

// A line for each delegated subgraph, and for each reason that nodes stay on
// the CPU. Empty for a model with no subgraph.
std::string FormatPlacement(const InspectResult& contents);

}  // namespace kiln::cli

#endif  // KILN_CLI_PLACEMENT_H_
