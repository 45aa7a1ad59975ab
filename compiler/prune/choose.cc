#include "compiler/prune/choose.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace kiln {
namespace {

// No refit mends a layer that has lost most of its width.
constexpr int kLeastWidthDivisor = 4;

int LeastWidth(const Strands::Family& family) {
  const int size = family.strands.size();
  const int steps = (size - 1) / (kLeastWidthDivisor * kChannelStep) + 1;
  return std::min(size, steps * kChannelStep);
}

// The share of a graph's multiply-accumulates that is left as values narrow.
class Work {
 public:
  explicit Work(const Graph& graph)
      : graph_(graph), shares_(graph.values.size(), 1) {
    for (const Node& node : graph.nodes) {
      const int64_t count = MultiplyCount(graph, node);
      if (count > 0) counts_.emplace_back(&node, count);
      total_ += count;
    }
  }

  // A negative count puts strands back.
  void Remove(const Strands::Family& family, int count) {
    for (const ValueId id : family.values) {
      shares_[id] -= 1.0 * count / graph_.values[id].shape[1];
    }
  }

  double Share() const {
    double left = 0;
    for (const auto& [node, count] : counts_) {
      left += count * shares_[node->output] *
              (IsDense(*node) ? shares_[node->inputs[kConvData]] : 1);
    }
    return total_ > 0 ? left / total_ : 1;
  }

 private:
  const Graph& graph_;
  std::vector<double> shares_;
  std::vector<std::pair<const Node*, int64_t>> counts_;
  int64_t total_ = 0;
};

class Chooser {
 public:
  Chooser(const Graph& graph, const Strands& strands, std::vector<Layer> layers)
      : strands_(strands),
        layers_(std::move(layers)),
        work_(graph),
        reads_(strands.count),
        removed_(strands.count) {
    for (Layer& layer : layers_) {
      const auto& of = strands.of[graph.nodes[layer.node].inputs[kConvData]];
      for (int c = 0; c < of.size(); ++c) reads_[of[c]].emplace_back(&layer, c);
    }
  }

  KeptChannels Choose(double keep) {
    while (work_.Share() > keep + 1e-9) {
      const Strands::Family* best = nullptr;
      double best_price = std::numeric_limits<double>::infinity();
      for (const Strands::Family& family : strands_.families) {
        if (const double price = Price(family); price < best_price) {
          best_price = price;
          best = &family;
        }
      }
      if (best == nullptr) break;
      const int count = NextCut(Ranking(*best).size());
      // One at a time: of two twins, either can go, but not both.
      for (int i = 0; i < count; ++i) Remove(Ranking(*best)[0].second);
      work_.Remove(*best, count);
    }
    return KeptWithout(strands_, removed_);
  }

 private:
  static int NextCut(int width) { return (width - 1) % kChannelStep + 1; }

  // The loss and number of each strand that is left, cheapest first.
  std::vector<std::pair<double, int>> Ranking(
      const Strands::Family& family) const {
    std::vector<std::pair<double, int>> ranking;
    for (const int strand : family.strands) {
      if (removed_[strand]) continue;
      double loss = 0;
      for (const auto& [layer, channel] : reads_[strand]) {
        loss += layer->sensitivity * layer->reader.Loss(channel);
      }
      ranking.emplace_back(loss, strand);
    }
    std::ranges::sort(ranking);
    return ranking;
  }

  // What the family's next cut loses for the work that it saves.
  double Price(const Strands::Family& family) {
    const auto ranking = Ranking(family);
    const int count = NextCut(ranking.size());
    const double before = work_.Share();
    work_.Remove(family, count);
    const double saved = before - work_.Share();
    work_.Remove(family, -count);
    if (ranking.size() <= LeastWidth(family) || saved < 1e-12) {
      return std::numeric_limits<double>::infinity();
    }
    double loss = 0;
    for (int i = 0; i < count; ++i) loss += ranking[i].first;
    return loss / saved;
  }

  void Remove(int strand) {
    removed_[strand] = true;
    for (const auto& [layer, channel] : reads_[strand]) {
      layer->reader.Remove(channel);
    }
  }

  const Strands& strands_;
  std::vector<Layer> layers_;
  Work work_;
  // By strand, each layer that reads it, and as which channel.
  std::vector<std::vector<std::pair<Layer*, int>>> reads_;
  std::vector<bool> removed_;
};

}  // namespace

KeptChannels ChooseChannels(const Graph& graph, const Strands& strands,
                            std::vector<Layer> layers, double keep) {
  return Chooser(graph, strands, std::move(layers)).Choose(keep);
}

double LeastShare(const Graph& graph, const Strands& strands) {
  Work work(graph);
  for (const Strands::Family& family : strands.families) {
    work.Remove(family, family.strands.size() - LeastWidth(family));
  }
  return work.Share();
}

}  // namespace kiln
