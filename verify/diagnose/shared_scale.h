#ifndef KILN_VERIFY_DIAGNOSE_SHARED_SCALE_H_
#define KILN_VERIFY_DIAGNOSE_SHARED_SCALE_H_

#include <string>
#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

// A join whose parts are so unlike that one scale leaves one of them almost no
// levels, as when scores lie beside boxes in pixels.
struct SharedScale {
  std::string node;
  // The node that makes the part that is lost.
  std::string part;
  double scale = 0;
  // How many steps of the scale that part spans.
  double steps = 0;
  // One line, with the cure.
  std::string message;
};

// Reads only the graph, so it needs no data. The worst comes first.
std::vector<SharedScale> FindSharedScales(const Graph& graph);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_SHARED_SCALE_H_
