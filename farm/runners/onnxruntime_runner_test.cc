#include <string>

#include "base/file.h"
#include "base/status.h"
#include "base/testing.h"
#include "runtime/backends/delegate/delegate_backend.h"
#include "runtime/backends/delegate/plugin.h"

namespace kiln::farm {
namespace {

// Runs the example model twice, and returns the runner's description.
absl::StatusOr<std::string> RunWithSettings(std::string settings) {
  Plugin plugin = Must(LoadPlugin("farm/runners/onnxruntime.so"));
  plugin.settings = std::move(settings);
  KILN_ASSIGN_OR_RETURN(
      const auto backend,
      CreateDelegateBackend(plugin, Must(ReadFile("examples/shapes.onnx")), 1));
  const Tensor input(DType::kFloat32, {1, 3, 128, 128});
  const absl::Status first_status = backend->Run({{input.view()}});
  EXPECT_EQ(backend->Run({{input.view()}}), first_status);
  KILN_RETURN_IF_ERROR(first_status);
  return backend->GetDescription();
}

TEST(OnnxRuntimeRunnerTest, DescribesTheProviderThatRan) {
  EXPECT_THAT(Must(RunWithSettings("")), testing::EndsWith(", CPU"));
  EXPECT_THAT(Must(RunWithSettings("provider = CPU")),
              testing::ContainsRegex("CPU, which ran [1-9][0-9]* of"));
}

// Like a provider that failed to start, this one is accepted and claims no
// node.
TEST(OnnxRuntimeRunnerTest, SilentFallbackToTheCpuIsAnError) {
  EXPECT_THAT(RunWithSettings("provider = AZURE"),
              FailsWith("provider AZURE ran none of"));
}

// The bundled build has neither, which only their own calls report this way.
TEST(OnnxRuntimeRunnerTest, CudaAndTensorRtUseTheirOwnCalls) {
  EXPECT_THAT(RunWithSettings("provider = CUDA"),
              FailsWith("CUDA execution provider is not enabled"));
  EXPECT_THAT(RunWithSettings("provider = TensorrtExecutionProvider"),
              FailsWith("TensorRT execution provider is not enabled"));
}

}  // namespace
}  // namespace kiln::farm
