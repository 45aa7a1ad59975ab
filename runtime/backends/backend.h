#ifndef KILN_RUNTIME_BACKENDS_BACKEND_H_
#define KILN_RUNTIME_BACKENDS_BACKEND_H_

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "runtime/format/tensor.h"

namespace kiln {

class ThreadPool;
namespace format {
class ImageInput;
}  // namespace format

// The caller's memory for one tensor, of the model's type and shape.
template <typename Pointer>
struct Buffer {
  Pointer data = nullptr;
  // In elements, one for each axis. Empty means row-major.
  Shape strides;
};
using InputBuffer = Buffer<const void*>;
using OutputBuffer = Buffer<void*>;

// Computes a model's output tensors from its input tensors. One caller at a
// time. An implementation needs the first three methods; the others are
// optional capabilities.
class Backend {
 public:
  using InPlaceRun = std::function<absl::Status(std::span<const InputBuffer>,
                                                std::span<const OutputBuffer>)>;

  virtual ~Backend() = default;

  // What computes the outputs, such as an instruction set or a driver version.
  virtual std::string GetDescription() const = 0;

  // `inputs` must have the model's types and shapes. Session checks that.
  virtual absl::Status Run(std::span<const TensorView> inputs) = 0;

  // The outputs of the last run, valid until the next.
  virtual std::span<const TensorView> outputs() const = 0;

  // Run, for a detector whose output is 1 x (4 + classes) x anchors. If
  // has_sparse_boxes(), the box of an anchor with no score above `threshold` is
  // unspecified.
  virtual absl::Status RunForScoresAbove(std::span<const TensorView> inputs,
                                         float /*threshold*/) {
    return Run(inputs);
  }
  virtual bool has_sparse_boxes() const { return false; }

  // If not null, the one input is an image whose normalization the backend
  // undoes. A run then also accepts the uint8 pixels, N x H x W x C in the
  // float tensor's channel order, and NV12 if that is the encoding.
  virtual const format::ImageInput* GetImageInput() const { return nullptr; }

  // Returns a function that runs directly on buffers with these strides, or an
  // empty one if the caller must copy. It must not outlive the backend.
  virtual InPlaceRun PrepareInPlaceRun(
      std::span<const Shape> /*input_strides*/,
      std::span<const Shape> /*output_strides*/) {
    return nullptr;
  }

  // Run, adding each node's time to `seconds`, which has one entry for each.
  virtual absl::Status Profile(std::span<const TensorView> /*inputs*/,
                               std::span<double> /*seconds*/) {
    return absl::InvalidArgumentError(
        "the " + GetDescription() +
        " backend is not profiled; choose another --isa");
  }

  // Fails if the backend detects that it computes the model wrongly.
  virtual absl::Status SelfTest() { return absl::OkStatus(); }

  // The backend's threads, for work between runs. May be null.
  virtual ThreadPool* pool() { return nullptr; }
};

// The backend of each Delegate node of a graph, by node index. Each must return
// the output types and shapes that its node declares.
using SubgraphBackends = std::map<int, std::unique_ptr<Backend>>;

}  // namespace kiln

#endif  // KILN_RUNTIME_BACKENDS_BACKEND_H_
