#include "compiler/prune/channels.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <span>
#include <utility>

namespace kiln {
namespace {

int Channels(const Value& value) {
  return value.shape.size() < 2 ? 0 : value.shape[1];
}

// The input channels that a Slice or Gather along axis 1 reads; otherwise none.
std::vector<int> Selection(const format::Op& op) {
  if (op.gather().axis() == 1) {
    return {op.gather().indices().begin(), op.gather().indices().end()};
  }
  std::vector<int> channels(op.slice().axis() == 1 ? op.slice().count() : 0);
  for (int c = 0; c < channels.size(); ++c) {
    channels[c] = op.slice().start() + c * op.slice().step();
  }
  return channels;
}

// Whether output channel c depends only on the inputs' channel c.
bool KeepsChannelsApart(const Graph& graph, const Node& node) {
  const format::Op& op = node.op;
  const Shape& from = graph.input(node, 0).shape;
  const Shape& to = graph.output(node).shape;
  if (from.size() < 2 || to.size() < 2) return false;
  if (op.has_reshape()) return from[0] == to[0] && from[1] == to[1];
  if (op.has_transpose()) return op.transpose().perm(1) == 1;
  if (op.has_reduce()) return op.reduce().axis() != 1;
  if (op.has_softmax()) return op.softmax().axis() != 1;
  return op.has_map() || op.has_max_pool() || op.has_resample() ||
         op.has_slice() || op.has_gather() || op.has_concat();
}

// Union-find over every channel of every value, and one element for "fixed".
class Ties {
 public:
  explicit Ties(const Graph& graph) : graph_(graph) {
    int count = 1;
    for (const Value& value : graph.values) {
      first_.push_back(count);
      count += Channels(value);
    }
    parents_.resize(count);
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const ValueId id : graph.inputs) Fix(id);
    for (const ValueId id : graph.outputs) Fix(id);
    for (const Node& node : graph.nodes) Add(node);
  }

  static constexpr int kFixed = 0;

  int size() const { return parents_.size(); }
  int StrandOf(ValueId id, int channel) { return Root(first_[id] + channel); }

 private:
  int Root(int element) {
    while (parents_[element] != element) {
      element = parents_[element] = parents_[parents_[element]];
    }
    return element;
  }

  // The lower root wins, so that kFixed stays one.
  void Join(int a, int b) { parents_[std::max(a, b)] = std::min(a, b); }

  void Fix(ValueId id) {
    for (int c = 0; c < Channels(graph_.values[id]); ++c) {
      Join(StrandOf(id, c), kFixed);
    }
  }

  void Tie(ValueId input, ValueId output, int offset = 0) {
    for (int c = 0; c < Channels(graph_.values[input]); ++c) {
      Join(StrandOf(input, c), StrandOf(output, offset + c));
    }
  }

  void Add(const Node& node) {
    const std::vector<int> selection = Selection(node.op);
    if (IsDense(node) || IsDepthwise(graph_, node)) {
      if (!IsDense(node)) Tie(node.inputs[kConvData], node.output);
      if (node.inputs.size() > kConvResidual) {
        Tie(node.inputs[kConvResidual], node.output);
      }
    } else if (!selection.empty()) {
      for (int c = 0; c < selection.size(); ++c) {
        Join(StrandOf(node.inputs[0], selection[c]), StrandOf(node.output, c));
      }
    } else if (node.op.concat().axis() == 1) {
      int offset = 0;
      for (const ValueId id : node.inputs) {
        Tie(id, node.output, offset);
        offset += Channels(graph_.values[id]);
      }
    } else if (KeepsChannelsApart(graph_, node)) {
      for (const ValueId id : node.inputs) {
        // An input that broadcasts serves every channel, so it stays.
        if (Channels(graph_.values[id]) == Channels(graph_.output(node))) {
          Tie(id, node.output);
        } else {
          Fix(id);
        }
      }
    } else {
      for (const ValueId id : node.inputs) Fix(id);
      Fix(node.output);
    }
  }

  const Graph& graph_;
  std::vector<int> first_;
  std::vector<int> parents_;
};

Value Take(Value value, int axis, const std::vector<int>& kept) {
  const int64_t size = std::exchange(value.shape[axis], kept.size());
  if (!value.constant || size == kept.size()) return value;
  const int64_t inner = ElementCount(std::span(value.shape).subspan(axis + 1));
  Tensor taken(DType::kFloat32, value.shape);
  const float* from = value.constant->values<float>().data();
  const std::span<float> to = taken.values<float>();
  for (int64_t row = 0; row * inner < to.size(); ++row) {
    const int64_t source = row / kept.size() * size + kept[row % kept.size()];
    std::copy_n(from + source * inner, inner, &to[row * inner]);
  }
  value.constant = std::make_shared<const Tensor>(std::move(taken));
  return value;
}

// New values, since another Conv may share the old ones.
void CutFilters(const Graph& original, const KeptChannels& kept, Node& node,
                Graph& graph) {
  const bool depthwise = IsDepthwise(original, node);
  if (!depthwise && !IsDense(node)) return;
  const std::vector<int>& outputs = kept[node.output];
  for (const int position : {kConvWeights, kConvBias}) {
    Value cut = Take(original.input(node, position), 0, outputs);
    if (position == kConvWeights && !depthwise) {
      cut = Take(cut, 3, kept[node.inputs[kConvData]]);
    }
    node.inputs[position] = graph.values.size();
    graph.values.push_back(std::move(cut));
  }
  if (depthwise) node.op.mutable_conv()->set_groups(outputs.size());
}

void CutSelection(const KeptChannels& kept, Node& node) {
  const std::vector<int> selection = Selection(node.op);
  if (selection.empty()) return;
  const std::vector<int>& inputs = kept[node.inputs[0]];
  std::vector<int> indices;
  for (const int c : kept[node.output]) {
    indices.push_back(std::ranges::lower_bound(inputs, selection[c]) -
                      inputs.begin());
  }
  if (node.op.slice().step() == 1) {
    node.op.mutable_slice()->set_start(indices[0]);
    node.op.mutable_slice()->set_count(indices.size());
  } else if (indices != selection) {
    node.op.mutable_gather()->set_axis(1);
    node.op.mutable_gather()->mutable_indices()->Assign(indices.begin(),
                                                        indices.end());
  }
}

}  // namespace

bool IsDense(const Node& node) { return node.op.conv().groups() == 1; }

Strands FindStrands(const Graph& graph) {
  Ties ties(graph);
  Strands strands{.count = ties.size()};
  std::vector<std::vector<ValueId>> routes(ties.size());
  strands.of.resize(graph.values.size());
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    for (int c = 0; c < Channels(graph.values[id]); ++c) {
      strands.of[id].push_back(ties.StrandOf(id, c));
      routes[strands.of[id].back()].push_back(id);
    }
  }
  std::map<std::vector<ValueId>, std::vector<int>> by_route;
  const auto is_constant = [&](ValueId id) {
    return graph.values[id].constant != nullptr;
  };
  for (int strand = Ties::kFixed + 1; strand < routes.size(); ++strand) {
    if (std::ranges::all_of(routes[strand], is_constant)) continue;
    by_route[routes[strand]].push_back(strand);
  }
  for (auto& [route, members] : by_route) {
    strands.families.push_back({std::move(members), route});
  }
  return strands;
}

KeptChannels KeptWithout(const Strands& strands,
                         const std::vector<bool>& removed) {
  KeptChannels kept(strands.of.size());
  for (ValueId id = 0; id < kept.size(); ++id) {
    for (int c = 0; c < strands.of[id].size(); ++c) {
      if (!removed[strands.of[id][c]]) kept[id].push_back(c);
    }
  }
  return kept;
}

Graph KeepChannels(Graph graph, const KeptChannels& kept) {
  const Graph original = graph;
  for (ValueId id = 0; id < kept.size(); ++id) {
    if (kept[id].empty()) continue;
    graph.values[id] = Take(original.values[id], 1, kept[id]);
  }
  for (Node& node : graph.nodes) {
    CutFilters(original, kept, node, graph);
    CutSelection(kept, node);
    if (node.op.has_reshape()) {
      const Shape& shape = graph.output(node).shape;
      node.op.mutable_reshape()->mutable_shape()->Assign(shape.begin(),
                                                         shape.end());
    }
  }
  return graph;
}

}  // namespace kiln
