#ifndef KILN_WORKFLOW_MODEL_PARAMETERS_H_
#define KILN_WORKFLOW_MODEL_PARAMETERS_H_

#include <string>
#include <string_view>

#include "base/flags/parameters.h"
#include "verify/calibration/compile_model.h"
#include "verify/models/open_model.h"

// The groups of parameters that several commands share.
namespace kiln {

// The positional model, how to import it, and its preprocessing and decoding.
// Returns the positional parameter, which is required.
Parameter& DeclareModelParameters(ModelRequest& request,
                                  Parameters& parameters);

// Those and all that steer the compiler, except -o and --data. Returns the
// positional parameter.
Parameter& DeclareCompileParameters(CompileRequest& request,
                                    Parameters& parameters);

// --toolchain, for a command that runs a compiled file.
void DeclareSimulatorParameter(ModelRequest& request, Parameters& parameters);

// --isa and --threads.
void DeclareRuntimeParameters(std::string& isa, int& threads,
                              Parameters& parameters);

// --target, a name or a file for FindTarget.
void DeclareTargetParameter(std::string& target, std::string_view help,
                            Parameters& parameters);

}  // namespace kiln

#endif  // KILN_WORKFLOW_MODEL_PARAMETERS_H_
