#ifndef KILN_FARM_SOAK_SOAK_CHILD_H_
#define KILN_FARM_SOAK_SOAK_CHILD_H_

#include <string_view>

namespace kiln::farm {

// The whole life of the agent's child: takes one task from the agent, and tests
// or soaks the models. It ends when the agent hangs up or kills it.
[[noreturn]] void ServeAgent();

// The whole life of that child's own child: loads every available CPU with
// "cpu" or "memory" work until it is killed.
[[noreturn]] void Contend(std::string_view kind);

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_SOAK_CHILD_H_
