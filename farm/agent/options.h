#ifndef KILN_FARM_AGENT_OPTIONS_H_
#define KILN_FARM_AGENT_OPTIONS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "farm/telemetry/profile.pb.h"

namespace kiln::farm {

// The board's own configuration. None of it comes over the network.
struct AgentOptions {
  // For models, pictures and the journal.
  std::filesystem::path state_folder;
  // kiln-agent, whose children run the models.
  std::filesystem::path program;
  // From FindRunners.
  std::map<std::string, std::filesystem::path> runners;
  Profile profile;
  // How much is kept between soaks, besides the last two models.
  int64_t cache_bytes = int64_t{4} << 30;

  // Each of these marks all evidence as simulated: where sys/ and proc/ are,
  std::filesystem::path root = "/";
  // how much faster than real time a made-up clock may run,
  double simulated_speed = 0;
  // what stands in for the processor,
  std::string emulator;
  // and the vendor's toolchain whose simulator replaces the NPU.
  std::filesystem::path toolchain = {};
};

}  // namespace kiln::farm

#endif  // KILN_FARM_AGENT_OPTIONS_H_
