#ifndef KILN_SDK_PREDICTOR_H_
#define KILN_SDK_PREDICTOR_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/tensor.h"
#include "vision/core/image.h"
#include "vision/core/results.h"

namespace kiln {

class Model;

struct PredictorOptions {
  // For each call. Zero means one for each available CPU.
  int threads = 0;
  // The lowest score to report, in place of the model's own.
  std::optional<float> score;
  // An instruction set. Empty means the fastest; all give the same bytes.
  std::string isa;
  // Chooses among the models of a file that `kiln pack` made.
  std::string name;
  // Holds NAME.so for each runner that the model's delegated subgraphs name.
  // Empty means /opt/kiln/runners.
  std::filesystem::path runner_directory;
};

// A row-major output. Copies share its memory.
struct Output {
  TensorView view() const { return {type, shape, data.get()}; }

  DType type = DType::kFloat32;
  Shape shape;
  std::shared_ptr<void> data;
};

// A run in the background. Its destructor waits for it.
class Execution {
 public:
  Execution(Execution&& other) noexcept;
  ~Execution();

  // Whether it finished within that time.
  bool WaitFor(std::chrono::duration<double> time) const;
  // May be called again, and gives the same.
  absl::StatusOr<std::vector<Output>> Wait() const;

 private:
  friend class Predictor;
  struct State;

  explicit Execution(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// A .kiln file, ready for pictures or tensors. Any number of threads may call
// it at once, and so may a process that was forked after it was loaded.
//
//   auto predictor = kiln::Predictor::Load("yolo11n.kiln").value();
//   kiln::Results results = predictor.Run(frame).value();
class Predictor {
 public:
  static absl::StatusOr<Predictor> Load(const std::filesystem::path& path,
                                        const PredictorOptions& options = {});

  // Detections in the frame's pixels, or classes, best first.
  absl::StatusOr<Results> Run(const ImageView& frame) const;

  // The class's name, or its number if the model has no names.
  std::string ClassName(int label) const;

  // The source model's outputs for its inputs, which are read in place. Inputs
  // that are N times as long on axis 0 are N frames, run side by side, and
  // their outputs are joined on axis 0.
  absl::StatusOr<std::vector<Output>> Execute(
      std::span<const TensorView> inputs) const;

  // The same for one frame, in the background, with one frame in flight for
  // each of `threads`. Blocks while as many more wait. The inputs' memory must
  // stay as it is until the run has finished.
  absl::StatusOr<Execution> ExecuteAsync(
      std::span<const TensorView> inputs) const;

  // For runtime/model.h, which the packaged SDK does not have.
  const Model& model() const;

 private:
  struct State;

  explicit Predictor(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// A camera's frame with no padding: the Y plane, and then the UV plane. `space`
// may be left out for a model that was compiled with --yuv.
inline ImageView Nv12Frame(const uint8_t* data, int width, int height,
                           YuvSpace space = YuvSpace::kUnknown) {
  return {width, height, PixelFormat::kNv12, data, width, space};
}

}  // namespace kiln

#endif  // KILN_SDK_PREDICTOR_H_
