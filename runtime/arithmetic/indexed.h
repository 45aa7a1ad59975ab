#ifndef KILN_RUNTIME_ARITHMETIC_INDEXED_H_
#define KILN_RUNTIME_ARITHMETIC_INDEXED_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

// An Indexed op on fixed strides, in plain loops that serve the reference and
// every instruction set alike. Its tasks are independent.
class IndexedLoop {
 public:
  // `strides` has each input's, and then the result's.
  IndexedLoop(const Graph& graph, const Node& node,
              const std::vector<Shape>& strides);

  int64_t tasks() const;
  // How many integers Run needs in `scratch`.
  int64_t scratch_size() const;
  // `data` has the first element of each input, and then the result's.
  void Run(int64_t task, std::span<std::byte* const> data,
           int32_t* scratch) const;

 private:
  struct Operand {
    // The element at the start of a line, where lines run along `axis`.
    int64_t Start(const Shape& lines_of, int64_t line, int axis) const;

    Shape shape;
    // Zero on axes of size 1, which so broadcast.
    Shape strides;
  };
  class Task;

  format::Indexed op_;
  DType type_;
  std::vector<Operand> operands_;
  // Each line of the result along this axis is computed in one go.
  int axis_ = 0;
  int64_t lines_ = 1, lines_per_task_ = 1;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_ARITHMETIC_INDEXED_H_
