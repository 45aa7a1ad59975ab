#ifndef KILN_NPU_TOOLCHAIN_TOOLCHAIN_H_
#define KILN_NPU_TOOLCHAIN_TOOLCHAIN_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/progress.h"
#include "base/staging_directory.h"
#include "base/subprocess.h"
#include "nlohmann/json_fwd.hpp"
#include "runtime/format/graph.h"

namespace kiln::npu {

// An entry of Delegate.files with no data stands for Delegate.model.
const std::string& GetFileContents(const format::Delegate& delegate,
                                   const format::Delegate::File& file);

// The names of the directories in npu/vendors.
std::vector<std::string> ListToolchainTargets();

struct SubgraphRequest {
  // Of the model's subgraphs, in order. Each file's name starts with npuINDEX.
  int index = 0;
  int64_t count = 1;
  // Opset 13: QDQ, or float if the vendor quantizes.
  std::string_view onnx;
  bool vendor_quantizes = false;
  int optimization_level = 0;
  absl::Duration timeout;
};

// A vendor's toolchain: one Python process that runs driver.py in a scratch
// directory. The process and all its descendants end with this object, or with
// the program, and the directory is removed. After a failure other than
// cancellation it is kept, the error names its log, and the object must not be
// used again.
class Toolchain {
 public:
  // Fails, with the installation command, unless `prefix` holds the version
  // that `record` names.
  static absl::StatusOr<std::unique_ptr<Toolchain>> Start(
      const std::filesystem::path& prefix,
      const format::Delegate::Toolchain& record, Progress progress = {});

  // Where CompileSubgraph reads SAMPLE/INPUT.npy if the vendor quantizes.
  std::filesystem::path GetCalibrationDirectory(int index) const;

  // Reads the inputs and outputs of `delegate` and fills in the rest. With
  // Kiln's scales, a layer in float or on the vendor's CPU path is an error.
  absl::Status CompileSubgraph(const SubgraphRequest& request,
                               format::Delegate& delegate);

  // Loads `delegate` into the vendor's simulator, unless `index` is loaded.
  absl::Status LoadSubgraph(int index, const format::Delegate& delegate);

  // Fills `outputs`, which must have the loaded subgraph's shapes.
  absl::Status SimulateSubgraph(int index, std::span<const TensorView> inputs,
                                std::span<Tensor> outputs);

 private:
  Toolchain(format::Delegate::Toolchain record, StagingDirectory scratch,
            Progress progress);

  std::filesystem::path GetSubgraphDirectory(int index) const;
  // Sends a request and waits for its reply. `stage`, `done` and `total` are
  // reported as progress meanwhile.
  absl::StatusOr<nlohmann::json> Call(const nlohmann::json& request,
                                      absl::Duration timeout,
                                      std::string_view stage = "",
                                      int64_t done = 0, int64_t total = 1);
  // Ends the process, keeps the directory, and returns an error.
  absl::Status Abort(std::string_view message);

  format::Delegate::Toolchain record_;
  StagingDirectory scratch_;
  Progress progress_;
  std::set<int> loaded_;
  // Last, so that it ends before its directory is removed.
  struct ChildDeleter {
    void operator()(Child* child) const;
  };
  std::unique_ptr<Child, ChildDeleter> child_;
};

}  // namespace kiln::npu

#endif  // KILN_NPU_TOOLCHAIN_TOOLCHAIN_H_
