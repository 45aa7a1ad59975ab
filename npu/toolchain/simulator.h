#ifndef KILN_NPU_TOOLCHAIN_SIMULATOR_H_
#define KILN_NPU_TOOLCHAIN_SIMULATOR_H_

#include <filesystem>

#include "runtime/model.h"

namespace kiln::npu {

// For every result that IsSimulated applies to.
inline constexpr char kSimulatedNote[] =
    "Simulated: the NPU subgraphs ran in the vendor's simulator, not on a "
    "chip.";

// Runs one model's subgraphs in the simulator of the toolchain in `prefix`. Its
// sessions share up to four processes, which start when first needed.
SubgraphFactory CreateSimulatorFactory(const std::filesystem::path& prefix);

// Whether part of the model runs in a vendor's simulator.
bool IsSimulated(const Model& model);

}  // namespace kiln::npu

#endif  // KILN_NPU_TOOLCHAIN_SIMULATOR_H_
