#ifndef KILN_FARM_CONTROLLER_EVALUATION_SCORER_H_
#define KILN_FARM_CONTROLLER_EVALUATION_SCORER_H_

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "farm/protocol/soak.pb.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// Scores boards' evaluations with verify/accuracy. Scores are cached by hash,
// so a bit-exact runner's results are downloaded and scored once.
class EvaluationScorer {
 public:
  // Gets a blob from the board. Its error is returned unchanged.
  using Download =
      absl::FunctionRef<absl::StatusOr<std::string>(std::string_view sha256)>;

  explicit EvaluationScorer(const LabStore& store) : store_(store) {}

  // Fills in the controller's fields of `evaluation`, or leaves them empty if
  // the board has lost its results.
  absl::Status ComputeScore(const std::string& key_sha256, Download download,
                            Evaluation& evaluation);

 private:
  const LabStore& store_;
  std::mutex mutex_;
  // By the hashes of the AnswerKey and the Answers.
  std::map<std::string, Evaluation> cache_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_EVALUATION_SCORER_H_
