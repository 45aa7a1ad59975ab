#ifndef KILN_FARM_TRANSPORT_USB_GADGET_H_
#define KILN_FARM_TRANSPORT_USB_GADGET_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "farm/transport/tunnel.h"

namespace kiln::farm {

// Offers the agent's interface through a mounted FunctionFS. Reads wait while
// no host is attached, and fail when one goes; the pipe works on afterwards.
absl::StatusOr<std::unique_ptr<Pipe>> OpenGadget(
    const std::filesystem::path& mount);

}  // namespace kiln::farm

#endif  // KILN_FARM_TRANSPORT_USB_GADGET_H_
