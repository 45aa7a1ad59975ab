#ifndef KILN_NPU_COMPILE_H_
#define KILN_NPU_COMPILE_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/quantize/options.h"
#include "npu/options.h"
#include "runtime/format/graph.h"
#include "runtime/format/metadata.pb.h"

namespace kiln::npu {

// Fails if the source or the options rule out a compile with a toolchain.
absl::Status CheckCompilable(const Graph& source,
                             const CompileOptions& options);

// Partitions and quantizes an imported float graph for the NPU that
// options.target names, has the vendor's toolchain in `prefix` compile each
// subgraph, and returns the bytes of the .kiln file.
absl::StatusOr<std::string> CompileForNpu(const Graph& source,
                                          format::Metadata metadata,
                                          const Calibration& calibration,
                                          const CompileOptions& options,
                                          const std::filesystem::path& prefix,
                                          const Options& npu_options);

}  // namespace kiln::npu

#endif  // KILN_NPU_COMPILE_H_
