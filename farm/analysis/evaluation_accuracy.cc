#include "farm/analysis/evaluation_accuracy.h"

#include <map>
#include <string>

namespace kiln::farm {

std::optional<Accuracy> GetEvaluationAccuracy(const Evaluation& evaluation) {
  if (evaluation.has_accuracy()) return evaluation.accuracy();
  // A controller that wrote run.json version 2 stored only these fields.
  const auto& source_scores = evaluation.source_scores();
  if (!source_scores.contains(evaluation.metric())) return std::nullopt;
  Accuracy accuracy;
  accuracy.set_metric(evaluation.metric());
  accuracy.set_images(evaluation.pictures());
  accuracy.set_source(source_scores.at(evaluation.metric()));
  accuracy.set_compiled(evaluation.score());
  accuracy.set_drop_low(evaluation.drop_low());
  accuracy.set_drop_high(evaluation.drop_high());
  for (const auto& [name, score] : std::map<std::string, double>(
           evaluation.scores().begin(), evaluation.scores().end())) {
    const auto source = source_scores.find(name);
    if (source == source_scores.end()) continue;
    Figure& figure = *accuracy.add_figures();
    figure.set_name(name);
    figure.set_source(source->second);
    figure.set_compiled(score);
  }
  return accuracy;
}

}  // namespace kiln::farm
