#ifndef KILN_COMPILER_COMPILE_H_
#define KILN_COMPILER_COMPILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/quantize/options.h"
#include "runtime/format/graph.h"
#include "runtime/format/metadata.pb.h"

namespace kiln {

// Whether Compile would read calibration samples. It does not for float, or for
// a model that brings its own scales.
bool NeedsCalibration(const Graph& source, const CompileOptions& options);

// Optimizes, quantizes and plans an imported graph, and returns the bytes of
// its .kiln file. The same arguments give the same bytes.
absl::StatusOr<std::string> Compile(const Graph& source,
                                    const format::Metadata& metadata,
                                    const Calibration& calibration,
                                    const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_COMPILER_COMPILE_H_
