#ifndef KILN_FARM_CONTROLLER_DISPATCH_H_
#define KILN_FARM_CONTROLLER_DISPATCH_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "farm/controller/fault.h"
#include "farm/protocol/agent_api.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// The hashes of all that a board needs for a soak. It is an error if the lab
// lacks one.
absl::StatusOr<std::vector<std::string>> BlobsOf(const LabStore& store,
                                                 const SoakSpec& spec);

// Sends those that the board lacks or has damaged. Soon after `is_cancelled`
// returns true, it fails as a cancelled call does.
FaultOr<> SendSoakBlobs(const LabStore& store, AgentApi& board,
                        const SoakSpec& spec,
                        absl::FunctionRef<bool()> is_cancelled);

// The same, and then flashes the model.
FaultOr<SelfTest> FlashBoard(const LabStore& store, AgentApi& board,
                             const SoakSpec& spec,
                             absl::FunctionRef<bool()> is_cancelled);

// Has a board trace a model, and copies the layers into the store.
absl::StatusOr<TraceReply> TraceBoard(LabStore& store, AgentApi& board,
                                      const TraceRequest& request);

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_DISPATCH_H_
