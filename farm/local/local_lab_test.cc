#include "farm/local/local_lab.h"

#include <filesystem>

#include "base/testing.h"

namespace kiln::farm {
namespace {

constexpr char kAgentProgram[] = "farm/agent/kiln-agent";

TEST(LocalLabTest, StartsAnAgentWithPrivateState) {
  const std::filesystem::path directory = TestFolder() / "lab";
  // The second start reuses the first one's state.
  for (int start = 0; start < 2; ++start) {
    EXPECT_THAT(
        Must(LocalLab::Start(kAgentProgram, directory))->GetAgentStatus(),
        IsOk());
  }
  EXPECT_EQ(std::filesystem::status(directory).permissions(),
            std::filesystem::perms::owner_all);
}

TEST(LocalLabTest, AgentThatExitsIsALabFault) {
  const absl::Status status =
      LocalLab::Start("/bin/false", TestFolder() / "lab").status();
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status, FailsWith("did not start"));
}

TEST(LocalLabTest, RefusesACpuThatThisMachineLacks) {
  SoakSpec spec;
  EXPECT_THAT(CheckThisMachine(spec, {}), IsOk());
  spec.add_cpus(1000);
  EXPECT_THAT(CheckThisMachine(spec, {}), FailsWith("no CPU 1000"));
}

}  // namespace
}  // namespace kiln::farm
