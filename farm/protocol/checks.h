#ifndef KILN_FARM_PROTOCOL_CHECKS_H_
#define KILN_FARM_PROTOCOL_CHECKS_H_

#include <string_view>

#include "absl/status/status.h"
#include "farm/protocol/blob.pb.h"
#include "farm/protocol/soak.pb.h"

// What both agents and controllers require of a request.
namespace kiln::farm {

// For boards, tags, runners, jobs and schedules: up to 64 letters, digits,
// dots, dashes and underscores, starting with a letter or a digit.
absl::Status CheckName(std::string_view what, std::string_view name);

absl::Status CheckHash(std::string_view sha256);
absl::Status CheckChunk(const Chunk& chunk);

// All but its id and its blobs. Errors name the flag behind the field.
absl::Status CheckSettings(const SoakSpec& spec);
// Those too, and the form of every hash.
absl::Status CheckSpec(const SoakSpec& spec);

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_CHECKS_H_
