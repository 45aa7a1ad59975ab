#ifndef KILN_CLI_RESOURCE_EXHAUSTION_H_
#define KILN_CLI_RESOURCE_EXHAUSTION_H_

namespace kiln::cli {

// From now on, if any thread cannot allocate memory or start a thread, the
// process prints the cause and exits with ExitStatus::kBadInput. Other crashes
// are unaffected. Call it first in main.
void ExitOnResourceExhaustion();

}  // namespace kiln::cli

#endif  // KILN_CLI_RESOURCE_EXHAUSTION_H_
