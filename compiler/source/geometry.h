#ifndef KILN_COMPILER_SOURCE_GEOMETRY_H_
#define KILN_COMPILER_SOURCE_GEOMETRY_H_

#include "compiler/source/source.h"

// The sizes that a target's limits apply to.
namespace kiln {

// Raises the record's window and filter sizes to those of `node`.
void RecordWindows(const Graph& graph, const Node& node, SourceNode& record);

void RecordResizedAxes(const Shape& input, const Shape& result,
                       SourceNode& record);

}  // namespace kiln

#endif  // KILN_COMPILER_SOURCE_GEOMETRY_H_
