#ifndef KILN_VERIFY_DIAGNOSE_CONSISTENCY_H_
#define KILN_VERIFY_DIAGNOSE_CONSISTENCY_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "runtime/model.h"

namespace kiln {

struct LayerDifference {
  // Its position in the program, and the source's name for it.
  int layer = 0;
  std::string name, op;
  int64_t elements = 0;
  int64_t differing = 0;
  // Of the first element that differs.
  Shape index;
  // In the layer's stored units: steps, if it holds integers.
  double largest = 0;
};

// How one side's layers compare with another's, byte for byte.
struct Agreement {
  // "host" or "board", against "reference" or "host".
  std::string side, against;
  int compared = 0;
  int differing = 0;
  std::optional<LayerDifference> first;
};

struct Consistency {
  int layers = 0;
  std::string host_isa, board_isa;
  std::vector<Agreement> pairs;
  bool is_pass = true;
};

struct ConsistencyRequest {
  std::filesystem::path model;
  ModelOptions options;
  // What SaveLayers wrote on a board; some layers may be missing. Its input is
  // used. Without it, only this host is compared with the reference.
  std::filesystem::path board;
  // If there are none, those of the self-test.
  std::vector<Tensor> inputs;
  Progress progress;
};

absl::StatusOr<Consistency> CheckConsistency(ConsistencyRequest request);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_CONSISTENCY_H_
