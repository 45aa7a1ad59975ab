#include "compiler/source/assembler.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/source/geometry.h"
#include "runtime/format/check.h"
#include "utf8_validity.h"

namespace kiln {
namespace {

constexpr int kMostProblemsShown = 20;

absl::StatusOr<Shape> InputShape(const std::optional<Shape>& declared,
                                 const Shape* given) {
  KILN_REQUIRE(given != nullptr || declared,
               "it has no shape; give one with --input-shape");
  if (!declared) return *given;
  KILN_REQUIRE(given == nullptr || given->size() == declared->size(), "it has ",
               declared->size(), " dimensions, but --input-shape has ",
               given->size());
  Shape shape = given != nullptr ? *given : *declared;
  for (size_t i = 0; i < shape.size(); ++i) {
    KILN_REQUIRE(
        shape[i] > 0 || i == 0, "dimension ", i,
        " is not fixed; give the size with --input-shape, such as 1x3x640x640");
    shape[i] = std::max<int64_t>(shape[i], 1);
  }
  return shape;
}

// A tensor's name stands for itself, and a node's for its outputs.
absl::StatusOr<std::vector<SourceOutput>> Cut(
    const std::vector<SourceOp>& ops, const std::vector<std::string>& names) {
  std::vector<SourceOutput> outputs;
  for (const std::string& name : names) {
    if (std::ranges::any_of(ops, [&](const SourceOp& op) {
          return std::ranges::contains(op.outputs, name);
        })) {
      outputs.push_back({name});
      continue;
    }
    const auto node = std::ranges::find(ops, name, &SourceOp::name);
    KILN_REQUIRE(node != ops.end(),
                 "--output-nodes: there is no node or tensor '",
                 Printable(name), "'; `kiln check` lists the nodes");
    for (const std::string& output : node->outputs) outputs.push_back({output});
  }
  return outputs;
}

// From the end, since Caffe gives one name to a tensor after each change in
// place.
std::vector<const SourceOp*> Needed(const std::vector<SourceOp>& ops,
                                    const std::vector<SourceOutput>& outputs) {
  absl::flat_hash_set<std::string> wanted;
  for (const SourceOutput& output : outputs) wanted.insert(output.name);
  std::vector<const SourceOp*> needed;
  for (const SourceOp& op : ops | std::views::reverse) {
    size_t made = 0;
    for (const std::string& name : op.outputs)
      made += name.empty() ? 0 : wanted.erase(name);
    if (made == 0) continue;
    needed.push_back(&op);
    wanted.insert(op.inputs.begin(), op.inputs.end());
    wanted.insert(op.captures.begin(), op.captures.end());
  }
  std::ranges::reverse(needed);
  return needed;
}

absl::Status CheckConstants(const Graph& graph, const Node& node) {
  // Attention masks hold infinities on purpose; weights never do.
  const auto is_bad = [&](float x) {
    return node.op.has_conv() ? !std::isfinite(x) : std::isnan(x);
  };
  for (const ValueId id : node.inputs) {
    const Value& value = graph.values[id];
    KILN_REQUIRE(
        !value.constant || value.type != DType::kFloat32 ||
            std::ranges::none_of(value.constant->values<float>(), is_bad),
        "node '", node.name,
        "' has NaN or infinite weights; export the model again from a good "
        "checkpoint");
  }
  return absl::OkStatus();
}

}  // namespace

std::string Printable(const std::string& name) {
  return utf8_range::IsStructurallyValid(name) ? absl::Utf8SafeCEscape(name)
                                               : absl::CEscape(name);
}

std::optional<ValueId> Assembler::Find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

ValueId Assembler::AddConstant(const std::string& name, Tensor tensor) {
  builder_.Allow(tensor.size());
  return ids_[name] = kiln::AddConstant(model_.graph, Printable(name),
                                        std::move(tensor));
}

absl::StatusOr<ValueId> Assembler::AddInput(
    const std::string& name, const std::optional<Shape>& declared) {
  Graph& graph = model_.graph;
  const size_t position = graph.inputs.size();
  const std::string subject = absl::StrCat("input '", Printable(name), "'");
  KILN_ASSIGN_OR_RETURN(
      const Shape shape,
      About(subject,
            InputShape(declared, position < options_.input_shapes.size()
                                     ? &options_.input_shapes[position]
                                     : nullptr)));
  KILN_RETURN_IF_ERROR(About(subject, CheckShape(shape)));
  return graph.inputs.emplace_back(
      ids_[name] = AddValue(graph, {.name = Printable(name), .shape = shape}));
}

absl::Status Assembler::Lower(const SourceOp& op, SourceNode& record) {
  KILN_REQUIRE(op.lower, "the operator is not supported");
  KILN_REQUIRE(!op.outputs.empty(), "it has no output");
  Graph& graph = model_.graph;
  Call call{.builder = builder_,
            .facts = facts_,
            .opset = opset_,
            .output_count = static_cast<int>(op.outputs.size())};
  for (const std::string& name : op.inputs) {
    record.reached = name.empty() || !lost_.contains(name);
    if (!record.reached) return absl::OkStatus();
    KILN_REQUIRE(name.empty() || ids_.contains(name), "it reads '",
                 Printable(name), "', which no earlier node makes",
                 spare_outputs_.contains(name)
                     ? " (only the first output of that operator is supported)"
                     : "");
    call.inputs.push_back(name.empty() ? kAbsent : ids_[name]);
  }
  const ValueId first_value = graph.values.size();
  const size_t first_node = graph.nodes.size();
  KILN_ASSIGN_OR_RETURN(const std::vector<ValueId> results, op.lower(call));
  KILN_REQUIRE(graph.nodes.size() <= kMaxNodes,
               "the model is over the limit of ", kMaxNodes, " nodes");
  for (const Node& node : std::span(graph.nodes).subspan(first_node)) {
    KILN_RETURN_IF_ERROR(FollowCounts(graph, node, facts_.counts));
    // A layer may repeat earlier nodes on integers. Their windows are not its
    // own.
    if (node.name == record.name) RecordWindows(graph, node, record);
    record.computes = true;
  }
  if (record.computes && call.Has(0) && !results.empty()) {
    record.mode =
        Printable(call.Text("mode", op.onnx_type == "Resize" ? "nearest" : ""));
    RecordResizedAxes(call.ShapeOf(0), builder_.shape(results[0]), record);
    // Its primitive has a smaller kernel, with a filter for each phase.
    if (op.onnx_type == "ConvTranspose" && call.Has(1)) {
      const Shape weights = call.ShapeOf(1);
      record.kernel = std::ranges::max(std::span(weights).subspan(2));
    }
  }

  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (i >= results.size()) {
      spare_outputs_.insert(op.outputs[i]);
      continue;
    }
    ids_[op.outputs[i]] = results[i];
    if (results[i] >= first_value)
      graph.values[results[i]].name = Printable(op.outputs[i]);
  }
  return absl::OkStatus();
}

void Assembler::Add(const SourceOp& op) {
  SourceNode record{
      .name = Printable(op.name.empty() && !op.outputs.empty() ? op.outputs[0]
                                                               : op.name),
      .type = Printable(op.type),
      .onnx_type = op.onnx_type};
  if (const int uses = ++node_names_[record.name]; uses > 1)
    absl::StrAppend(&record.name, "#", uses);
  builder_.set_name(record.name);
  if (const absl::Status status = Lower(op, record); !status.ok()) {
    record.problem = status.message();
    if (!op.inputs.empty() && ids_.contains(op.inputs[0]) &&
        !lost_.contains(op.inputs[0])) {
      absl::StrAppend(&record.problem, " (cut the model with --output-nodes '",
                      Printable(op.inputs[0]), "')");
    }
  }
  if (!record.problem.empty() || !record.reached) {
    for (const std::string& name : op.inputs) {
      if (const auto id = Find(name); id && !builder_.value(*id).constant)
        loose_ends_.insert(*id);
    }
    lost_.insert(op.outputs.begin(), op.outputs.end());
  }
  model_.nodes.push_back(std::move(record));
}

absl::Status Assembler::Problems() const {
  std::vector<std::string> problems;
  for (const SourceNode& node : model_.nodes) {
    if (!node.problem.empty()) {
      problems.push_back(absl::StrCat("node '", node.name, "' (", node.type,
                                      "): ", node.problem));
    }
  }
  const size_t shown = std::min<size_t>(problems.size(), kMostProblemsShown);
  KILN_REQUIRE(problems.empty(), "cannot compile ",
               absl::StrJoin(std::span(problems).first(shown), "; "),
               shown < problems.size()
                   ? absl::StrCat("; and ", problems.size() - shown,
                                  " more, which `kiln check` lists")
                   : "");
  return absl::OkStatus();
}

absl::Status Assembler::AddOutput(const std::string& name, ValueId id,
                                  std::optional<DType> type) {
  Graph& graph = model_.graph;
  const Value value = graph.values[id];
  const bool whole = value.type == DType::kInt64 || facts_.whole.contains(id);
  const DType wanted = type.value_or(whole ? DType::kInt64 : DType::kFloat32);
  builder_.set_name(Printable(name));
  KILN_ASSIGN_OR_RETURN(id, Term(builder_, id).AsFloats().value());
  if (IsExact(wanted)) {
    format::Op op;
    op.mutable_indexed()->mutable_narrow();
    graph.nodes.push_back(
        {Printable(name),
         op,
         {id},
         AddValue(graph, {.type = wanted, .shape = value.shape})});
    id = graph.nodes.back().output;
  } else if (wanted == DType::kUint8) {
    KILN_REQUIRE(value.type == wanted && value.quantization.scale.size() == 1,
                 "a uint8 output must come from quantizing with one scale; "
                 "export the model with another type");
  }
  // Each output is a value of its own, so that it can carry its name.
  if (graph.values[id].constant ||
      (wanted == DType::kFloat32 && value.quantized()) ||
      std::ranges::contains(graph.inputs, id) ||
      std::ranges::contains(graph.outputs, id)) {
    id = InsertConversion(graph, id);
    if (wanted == DType::kFloat32) graph.values[id] = {.shape = value.shape};
  }
  graph.values[id].name = Printable(name);
  graph.outputs.push_back(id);
  return absl::OkStatus();
}

absl::Status Assembler::AddOutputs(const std::vector<SourceOutput>& outputs) {
  Graph& graph = model_.graph;
  std::vector<std::pair<int, Counted>> counted;
  for (const auto& [name, type] : outputs) {
    if (lost_.contains(name)) continue;
    const std::string subject = absl::StrCat("output '", Printable(name), "'");
    KILN_REQUIRE(ids_.contains(name), subject,
                 spare_outputs_.contains(name)
                     ? ": only the first output of its operator is supported"
                     : ": no node makes it");
    if (const auto found = facts_.counts.find(ids_[name]);
        found != facts_.counts.end())
      counted.emplace_back(graph.outputs.size(), found->second);
    KILN_RETURN_IF_ERROR(About(subject, AddOutput(name, ids_[name], type)));
  }
  for (const auto& [output, size] : counted) {
    graph.counts.push_back(
        {output, size.axis, static_cast<int>(graph.outputs.size())});
    KILN_RETURN_IF_ERROR(
        AddOutput(graph.values[graph.outputs[output]].name + ".count",
                  size.count, DType::kInt64));
  }
  if (graph.outputs.empty() && loose_ends_.empty() && !graph.inputs.empty() &&
      !lost_.empty())
    loose_ends_.insert(graph.inputs[0]);
  for (const ValueId id : loose_ends_) {
    KILN_RETURN_IF_ERROR(
        AddOutput(std::string(graph.values[id].name), id, DType::kFloat32));
  }
  return absl::OkStatus();
}

absl::StatusOr<SourceModel> Assembler::Finish(
    const std::vector<SourceOp>& ops, std::vector<SourceOutput> outputs) {
  Graph& graph = model_.graph;
  KILN_REQUIRE(ops.size() <= kMaxNodes, ops.size(),
               " nodes is over the limit of ", kMaxNodes);
  KILN_REQUIRE(options_.input_shapes.size() <= graph.inputs.size(),
               "--input-shape gives ", options_.input_shapes.size(),
               " shapes, but the model has ", graph.inputs.size(), " inputs");
  if (!options_.output_nodes.empty()) {
    KILN_ASSIGN_OR_RETURN(outputs, Cut(ops, options_.output_nodes));
  }
  for (const SourceOp* op : Needed(ops, outputs)) Add(*op);
  if (!options_.keep_going) KILN_RETURN_IF_ERROR(Problems());
  KILN_RETURN_IF_ERROR(AddOutputs(outputs));
  RemoveUnused(graph);
  for (const Node& node : graph.nodes)
    KILN_RETURN_IF_ERROR(CheckConstants(graph, node));
  KILN_RETURN_IF_ERROR(CheckGraph(graph));
  return std::move(model_);
}

}  // namespace kiln
