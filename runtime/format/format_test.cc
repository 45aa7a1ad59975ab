#include <algorithm>
#include <numeric>

#include "runtime/format/check.h"
#include "runtime/format/file.h"
#include "runtime/format/plan.h"
#include "runtime/format/sparse_boxes.h"
#include "runtime/testing/fixtures.h"

namespace kiln {
namespace {

constexpr size_t kVersionOffset = 8;

ModelFile ReadModel(const char* path) {
  return Must(ParseModel(Must(ReadFile(path))));
}

Node& FindDelegate(Graph& graph) {
  return *std::ranges::find_if(graph.nodes, &format::Op::has_delegate,
                               &Node::op);
}

TEST(FileTest, StoredFilesAreWrittenBackByteForByte) {
  for (const auto& [path, version] :
       {std::pair<const char*, int>("runtime/testdata/version1.kiln", 1),
        {kVersion1Detector, 1},
        {kDelegatedDetector, 2}}) {
    SCOPED_TRACE(path);
    const std::string bytes = Must(ReadFile(path));
    EXPECT_EQ(bytes[kVersionOffset], version);
    EXPECT_TRUE(Must(SerializeModel(Must(ParseModel(bytes)))) == bytes);
    EXPECT_TRUE(Must(SerializeFile(Must(ParseFile(bytes)))) == bytes);
  }
}

TEST(FileTest, EachNewFieldRequiresVersion2) {
  std::vector<ModelFile> files(3, ReadModel(kVersion1Detector));
  files[0].plan.mutable_sparse_boxes();
  files[1].graph.nodes[0].op.mutable_delegate();
  files[2].graph.nodes[0].extra_outputs = {0};
  for (const ModelFile& file : files) {
    std::string bytes = Must(SerializeModel(file));
    EXPECT_EQ(bytes[kVersionOffset], 2);
    bytes[kVersionOffset] = 1;
    EXPECT_THAT(ParseModel(bytes), FailsWith("fields of version 2"));
    bytes[kVersionOffset] = kFormatVersion + 1;
    EXPECT_THAT(ParseModel(bytes), FailsWith("upgrade Kiln"));
  }
}

TEST(FileTest, PackedModelsKeepTheirOwnVersions) {
  const std::string old_bytes = Must(ReadFile(kVersion1Detector));
  format::File pack = Must(ParseFile(old_bytes));
  pack.MergeFrom(Must(ParseFile(Must(ReadFile(kDelegatedDetector)))));
  const std::string bytes = Must(SerializeFile(pack));
  EXPECT_EQ(bytes[kVersionOffset], 2);
  const std::string name(pack.models(0).metadata().name());
  EXPECT_TRUE(Must(SerializeFile(Must(ParseFile(bytes, name)))) == old_bytes);
}

TEST(CheckGraphTest, RejectsMalformedDelegates) {
  const Graph original = ReadModel(kDelegatedDetector).graph;
  ASSERT_THAT(CheckGraph(original), IsOk());
  const auto check_edited = [&](auto edit) {
    Graph graph = original;
    edit(FindDelegate(graph));
    return CheckGraph(graph);
  };
  for (const char* runner : {"", "../npu", "/opt/npu", "a b"}) {
    EXPECT_THAT(check_edited([&](Node& node) {
                  node.op.mutable_delegate()->set_runner(runner);
                }),
                FailsWith("not a path"));
  }
  for (const ValueId id : {-1, 1 << 30, original.inputs[0]}) {
    EXPECT_THAT(check_edited([&](Node& node) { node.extra_outputs = {id}; }),
                FailsWith("no output of its own"));
  }
  EXPECT_THAT(
      check_edited([](Node& node) { node.extra_outputs = {node.output}; }),
      FailsWith("no output of its own"));
  EXPECT_THAT(check_edited([](Node& node) { node.extra_outputs.clear(); }),
              FailsWith("2 outputs, not 1"));
  EXPECT_THAT(check_edited([](Node& node) { node.op.mutable_map(); }),
              FailsWith("1 outputs, not 2"));
  EXPECT_THAT(check_edited([](Node& node) { node.inputs.clear(); }),
              FailsWith("no inputs"));
  EXPECT_THAT(check_edited([](Node& node) {
                node.op.mutable_delegate()->mutable_outputs(1)->set_shape(1, 9);
              }),
              FailsWith("it gives 1x9x"));

  for (const char* name : {"", "..", "../log", "/etc/log", "model.onnx"}) {
    EXPECT_THAT(
        check_edited([&](Node& node) {
          node.op.mutable_delegate()->add_files()->set_name("model.onnx");
          node.op.mutable_delegate()->add_files()->set_name(name);
        }),
        FailsWith("a distinct name"));
  }
  EXPECT_THAT(check_edited([](Node& node) {
                node.op.mutable_delegate()->set_mac_count(-1);
              }),
              FailsWith("mac_count is -1"));
  EXPECT_THAT(check_edited([](Node& node) {
                node.op.mutable_delegate()->add_inputs();
                node.op.mutable_delegate()->add_inputs();
              }),
              FailsWith("declares 2 inputs but has 1"));
  EXPECT_THAT(check_edited([](Node& node) {
                node.op.mutable_delegate()->add_inputs()->mutable_image();
              }),
              FailsWith("input 0: "));

  Graph graph = original;
  Value& output = graph.values[FindDelegate(graph).extra_outputs[0]];
  output.type = DType::kUint8;
  output.quantization = {{1}, {0}, 0, 255};
  EXPECT_THAT(CheckGraph(graph), FailsWith("returns float32"));
}

// x -> delegate -> (unused, unused, y), each output in a buffer of its own.
TEST(ResolvePlanTest, ChecksEveryOutputOfANode) {
  Graph graph = {
      .values = std::vector<Value>(4, {.shape = {16}}),
      .nodes = {{.inputs = {0}, .output = 1, .extra_outputs = {2, 3}}},
      .inputs = {0},
      .outputs = {3}};
  format::Delegate& delegate = *graph.nodes[0].op.mutable_delegate();
  delegate.set_runner("npu");
  format::Plan valid;
  valid.add_homes();
  valid.set_arena_bytes(192);
  for (const int offset : {0, 64, 128}) {
    delegate.add_outputs()->add_shape(16);
    format::Home::Buffer& buffer = *valid.add_homes()->mutable_buffer();
    buffer.set_offset(offset);
    buffer.add_order(0);
  }
  ASSERT_THAT(CheckGraph(graph), IsOk());
  ASSERT_THAT(ResolvePlan(graph, valid), IsOk());
  const auto resolve_edited = [&](auto edit) {
    format::Plan plan = valid;
    edit(*plan.mutable_homes(2));
    return ResolvePlan(graph, plan);
  };
  using format::Home;
  for (const int offset : {0, 128}) {
    EXPECT_THAT(resolve_edited([&](Home& home) {
                  home.mutable_buffer()->set_offset(offset);
                }),
                FailsWith("overlaps"));
  }
  EXPECT_THAT(resolve_edited(
                  [](Home& home) { home.mutable_buffer()->set_offset(192); }),
              FailsWith("outside the arena"));
  EXPECT_THAT(resolve_edited([](Home& home) { home.Clear(); }),
              FailsWith("has no place"));
  EXPECT_THAT(resolve_edited([](Home& home) { home.set_view(true); }),
              FailsWith("has no place"));
  EXPECT_THAT(resolve_edited([](Home& home) { home.mutable_inside(); }),
              FailsWith("does not read it"));
}

class SparseRecordTest : public testing::Test {
 protected:
  absl::StatusOr<SparseSchedule> Resolve(const std::vector<int>& nodes) const {
    format::Plan plan = file_.plan;
    plan.mutable_sparse_boxes()->mutable_nodes()->Assign(nodes.begin(),
                                                         nodes.end());
    return ResolveSparseBoxes(file_.graph, plan, layouts_);
  }

  const ModelFile file_ = ReadModel(kDelegatedDetector);
  const std::vector<Layout> layouts_ =
      Must(ResolvePlan(file_.graph, file_.plan));
  // Three convolutions on each of two levels.
  const std::vector<int> nodes_ = {file_.plan.sparse_boxes().nodes().begin(),
                                   file_.plan.sparse_boxes().nodes().end()};
};

TEST_F(SparseRecordTest, RecordDecidesTheSchedule) {
  EXPECT_EQ(Must(Resolve(nodes_)).convs.size(), 6);
  EXPECT_THAT(Must(Resolve({})).convs, testing::IsEmpty());
  EXPECT_EQ(Must(Resolve({nodes_.back()})).convs.size(), 1);
}

TEST_F(SparseRecordTest, RejectsAnyNodeOutsideTheBoxBranch) {
  for (int node = -2; node < std::ssize(file_.graph.nodes) + 2; ++node) {
    if (std::ranges::contains(nodes_, node)) continue;
    std::vector<int> nodes = nodes_;
    nodes.insert(std::ranges::upper_bound(nodes, node), node);
    EXPECT_THAT(Resolve(nodes), FailsWith("can run sparsely")) << node;
  }
}

TEST_F(SparseRecordTest, RejectsASparseProducerOfADenseConsumer) {
  EXPECT_THAT(Resolve({nodes_.front()}), FailsWith("only 0 of them"));
}

TEST_F(SparseRecordTest, RejectsDuplicateAndUnsortedIndices) {
  EXPECT_THAT(Resolve({nodes_[5], nodes_[5]}), FailsWith("not ascending"));
  EXPECT_THAT(Resolve({nodes_[5], nodes_[2]}), FailsWith("not ascending"));
}

TEST_F(SparseRecordTest, Version1GetsTheCompilersChoice) {
  format::Plan plan = file_.plan;
  plan.clear_sparse_boxes();
  EXPECT_EQ(Must(ResolveSparseBoxes(file_.graph, plan, layouts_)).convs.size(),
            nodes_.size());
}

TEST(LayoutTest, ReshapedStridesAddressTheSameElements) {
  const Shape from = {2, 3, 4, 2};
  const auto list_offsets = [](const Shape& shape, const Shape& strides) {
    std::vector<int64_t> offsets;
    Shape index(shape.size());
    do {
      offsets.push_back(std::inner_product(index.begin(), index.end(),
                                           strides.begin(), int64_t{0}));
    } while (NextIndex(shape, index));
    return offsets;
  };
  int view_count = 0;
  std::vector<int> order = {0, 1, 2, 3};
  do {
    const Shape strides = OrderedStrides(from, order);
    for (const Shape& to :
         {Shape{48}, {6, 8}, {2, 12, 2}, {2, 3, 2, 2, 2}, {4, 1, 12}}) {
      const std::optional<Shape> reshaped = ReshapedStrides(from, strides, to);
      if (!reshaped) continue;
      ++view_count;
      EXPECT_EQ(list_offsets(to, *reshaped), list_offsets(from, strides));
    }
  } while (std::ranges::next_permutation(order).found);
  EXPECT_GT(view_count, 24);
}

}  // namespace
}  // namespace kiln
