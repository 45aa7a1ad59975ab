#ifndef KILN_COMPILER_PLAN_PLANNER_H_
#define KILN_COMPILER_PLAN_PLANNER_H_

#include "runtime/format/graph.h"
#include "runtime/format/plan.pb.h"

namespace kiln {

// Chooses layouts so that slices, reshapes and concats cost nothing where they
// can, and packs the buffers into one arena. Adds a copy to the graph wherever
// two demands on a layout conflict. Layouts depend on shapes alone, not on
// types.
format::Plan PlanMemory(Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_PLAN_PLANNER_H_
