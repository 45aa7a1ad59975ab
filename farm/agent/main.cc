// kiln-agent: the board's side of a soak.

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/time/clock.h"
#include "base/flags/command_line.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "farm/agent/agent.h"
#include "farm/runners/library.h"
#include "farm/soak/soak_child.h"
#include "farm/soak/trace.h"
#include "farm/telemetry/profile.h"
#include "farm/transport/agent_rpc.h"
#include "farm/transport/usb_gadget.h"
#include "npu/toolchain/toolchain.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;

// Paths are strings, since a flag file may leave one empty.
struct ServeFlags {
  std::string state;
  std::string listen = "127.0.0.1:7879";
  std::string certificates;
  std::string usb;
  std::string runners;
  std::string profile;
  int64_t cache_mib = 4096;
  double speed = 0;
  std::string root = "/";
  std::string emulator;
  std::string toolchain;
};

void DeclareParameters(ServeFlags& flags, Parameters& parameters) {
  parameters
      .Add("--state", &flags.state,
           "The directory for models, images and the journal")
      .Required();
  parameters.Add("--listen", &flags.listen,
                 "HOST:PORT; any host but loopback needs --certificates");
  parameters.Add("--certificates", &flags.certificates,
                 "The directory certificates/board that `kiln farm init` made");
  parameters.Add("--usb", &flags.usb,
                 "Also serve over USB, through this FunctionFS mount");
  parameters.Add("--runners", &flags.runners,
                 "A directory with NAME.so for each runner, besides those in "
                 "runners/ beside this program; /opt/kiln/runners by default");
  parameters.Add("--profile", &flags.profile,
                 "The name or file that says where the sensors are (default: "
                 "by the device tree)");
  parameters
      .Add("--cache", &flags.cache_mib, "How many MiB to keep between soaks")
      .Within(0, UINT32_MAX);
  parameters.Add("--speed", &flags.speed,
                 "Simulate the clock, and run it up to this many times faster; "
                 "marks all evidence as simulated");
  parameters.Add("--root", &flags.root,
                 "Read sys/ and proc/ from under this directory; any other "
                 "marks all evidence as simulated");
  parameters.Add(
      "--emulator", &flags.emulator,
      "Names what emulates the processor; marks all evidence as simulated");
  parameters.Add(
      "--toolchain", &flags.toolchain,
      "The environment of an NPU vendor's tools, whose simulator then runs the "
      "subgraphs of .kiln files; marks all evidence as simulated");
}

absl::StatusOr<AgentOptions> MakeAgentOptions(const ServeFlags& flags) {
  std::error_code ignored;
  KILN_REQUIRE(!flags.state.empty(), "--state is required");
  KILN_REQUIRE(flags.speed == 0 || flags.speed >= 1,
               "--speed must be a number from 1 up");
  KILN_REQUIRE(
      flags.runners.empty() || is_directory(path(flags.runners), ignored),
      "--runners ", flags.runners, ": is not a folder");
  AgentOptions options = {
      .state_folder = flags.state,
      .program = std::filesystem::read_symlink("/proc/self/exe", ignored),
      .root = flags.root,
      .emulator = flags.emulator,
      .toolchain = flags.toolchain};
  options.runners = FindAgentRunners(options.program, flags.runners);
  if (!flags.toolchain.empty()) {
    for (const std::string& target : npu::ListToolchainTargets())
      options.runners[target] = "";
  }
  KILN_ASSIGN_OR_RETURN(options.profile,
                        ChooseProfile(flags.profile, options.root));
  options.cache_bytes = flags.cache_mib << 20;
  options.simulated_speed = flags.speed;
  return options;
}

// The network listener must outlive a USB port that is absent or busy.
[[noreturn]] void ServeUsb(const path& mount, const Address& listener) {
  auto gadget = OpenGadget(mount);
  if (!gadget.ok()) {
    std::cerr << "kiln-agent: USB is off until this is fixed: "
              << gadget.status().message() << "\n";
  }
  while (!gadget.ok()) {
    absl::SleepFor(absl::Seconds(1));
    gadget = OpenGadget(mount);
  }
  while (true) {
    // It fails each time that the cable is pulled.
    ServeTunnel(**gadget, listener).IgnoreError();
    absl::SleepFor(absl::Milliseconds(100));
  }
}

// An embedded agent tells its parent its port and a secret over the link, since
// other users can read a process's arguments, and ends when the parent does.
absl::Status Serve(const ServeFlags& flags, bool embedded) {
  // The threads of calls come and go, and each would keep an arena.
  mallopt(M_ARENA_MAX, 1);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  KILN_ASSIGN_OR_RETURN(const AgentOptions options, MakeAgentOptions(flags));
  Address address;
  Access access = {.peer = kControllerRole};
  if (embedded) {
    access.token = RandomHex(32);
  } else {
    KILN_ASSIGN_OR_RETURN(address,
                          About("--listen", Address::Parse(flags.listen)));
  }
  if (!flags.certificates.empty()) {
    KILN_ASSIGN_OR_RETURN(access.credentials,
                          ReadCredentials(flags.certificates));
  }
  KILN_RETURN_IF_ERROR(CheckReach(address, access));
  KILN_ASSIGN_OR_RETURN(const auto agent, MakeAgent(options));
  KILN_ASSIGN_OR_RETURN(const auto listener,
                        ServeAgentApi(address, access, *agent));
  if (embedded) {
    KILN_RETURN_IF_ERROR(Link::ToParent().Send(
        absl::StrCat(listener->address().port, " ", access.token)));
    Link::ToParent().Receive(absl::InfiniteDuration()).IgnoreError();
    _exit(0);
  }
  std::cout << "kiln-agent: listening on " << listener->address().Text()
            << (access.credentials ? " with mutual TLS" : "") << std::endl;
  if (!flags.usb.empty()) ServeUsb(flags.usb, listener->address());
  while (true) absl::SleepFor(absl::Hours(1));
}

absl::StatusOr<int> ParseAndRun(int argc, char** argv) {
  ServeFlags flags;
  Parameters serve;
  DeclareParameters(flags, serve);
  Parameters runner;
  std::string resource;
  Parameters contend;
  contend.Add("resource", &resource, "What to load")
      .Required()
      .OneOf({"cpu", "memory"});
  path blob_directory;
  std::string model_sha256;
  Parameters trace;
  trace.Add("blobs", &blob_directory, "The blob directory").Required();
  trace.Add("model", &model_sha256, "The model's SHA-256").Required();
  constexpr std::string_view kExample =
      "kiln-agent serve --state /var/lib/kiln --listen 0.0.0.0:7879 "
      "--certificates board";
  // Kiln itself starts the hidden ones.
  const std::vector<CommandSpec> commands = {
      {.name = "serve",
       .summary = "Serve a lab's controller",
       .example = kExample,
       .parameters = &serve,
       .takes_flag_file = true},
      {.name = "embedded", .parameters = &serve, .hidden = true},
      {.name = "runner", .parameters = &runner, .hidden = true},
      {.name = "contend", .parameters = &contend, .hidden = true},
      {.name = "trace", .parameters = &trace, .hidden = true}};
  const CommandSpec program = {
      "kiln-agent",
      "Runs models on a board for a Kiln lab. Without --farm, `kiln qualify` "
      "starts the kiln-agent beside it by itself.",
      kExample};
  KILN_ASSIGN_OR_RETURN(const CommandSpec* command,
                        ParseCommandLine(program, commands, argc, argv));
  if (command == nullptr) return 0;
  KILN_RETURN_IF_ERROR(command->parameters->CheckRequired());
  if (command->name == "runner") ServeAgent();
  if (command->name == "contend") Contend(resource);
  if (command->name == "trace") {
    const auto list = TraceModel(Blobs(blob_directory), model_sha256);
    std::cout << list.value_or(std::string(list.status().message())) << "\n";
    return list.ok() ? 0 : 2;
  }
  // It returns only with an error.
  return Serve(flags, command->name == "embedded");
}

}  // namespace
}  // namespace kiln::farm

int main(int argc, char** argv) {
  const absl::StatusOr<int> exit_status = kiln::farm::ParseAndRun(argc, argv);
  if (exit_status.ok()) return *exit_status;
  std::cerr << "kiln-agent: " << exit_status.status().message() << "\n";
  return absl::IsUnavailable(exit_status.status()) ? 4 : 2;
}
