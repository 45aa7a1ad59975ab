#include "compiler/plan/planner.h"

#include "compiler/testing.h"
#include "runtime/format/plan.h"

namespace kiln {
namespace {

Graph Chain() {
  std::string text =
      "input v0: float32 1x16x8x8\nconst w: float32 16x1x1x16\nconst b: "
      "float32 16\n";
  for (int i = 0; i < 10; ++i)
    absl::StrAppend(&text, "v", i + 1, " = (v", i, ", w, b)", ConvText(1));
  return Must(ParseGraphText(text + "output v10"));
}

TEST(PlannerTest, AChainNeedsTwoBuffers) {
  Graph graph = Chain();
  EXPECT_EQ(PlanMemory(graph).arena_bytes(), 2 * 16 * 8 * 8 * sizeof(float));
}

TEST(PlannerTest, SlicesAndConcatsShareMemory) {
  Graph graph =
      Must(ParseGraphText("input x: float32 1x4x5x5\nconst w: float32 "
                          "8x1x1x4\nconst b: float32 8\nc = (x, w, b)" +
                          ConvText(1) +
                          "half = (c) slice { axis: 1 start: 4 step: 1 count: "
                          "4 }\nd = (half, w, b)" +
                          ConvText(1) +
                          "both = (c, d) concat { axis: 1 }\nconst v: float32 "
                          "8x1x1x16\ny = (both, v, b)" +
                          ConvText(1) + "output y"));
  const format::Plan plan = PlanMemory(graph);
  const std::vector<Layout> layouts = Must(ResolvePlan(graph, plan));
  const auto layout = [&](std::string_view name) {
    return layouts[std::ranges::find(graph.values, name, &Value::name) -
                   graph.values.begin()];
  };
  for (const auto& [name, offset] :
       {std::pair("c", 0), {"half", 4}, {"d", 8}}) {
    EXPECT_EQ(layout(name).owner, layout("both").owner) << name;
    EXPECT_EQ(layout(name).offset, offset) << name;
  }
}

TEST(PlannerTest, TheLoaderRefusesBadPlans) {
  Graph graph = Chain();
  const format::Plan good = PlanMemory(graph);
  format::Plan plan = good;
  for (format::Home& home : *plan.mutable_homes()) {
    if (home.has_buffer()) home.mutable_buffer()->set_offset(0);
  }
  EXPECT_THAT(ResolvePlan(graph, plan), FailsWith("overlaps"));
  plan = good;
  plan.set_arena_bytes(good.arena_bytes() - 1);
  EXPECT_THAT(ResolvePlan(graph, plan), FailsWith("outside the arena"));
  plan = good;
  plan.mutable_homes(graph.nodes[3].output)->set_view(true);
  EXPECT_THAT(ResolvePlan(graph, plan), FailsWith("has no place"));
}

}  // namespace
}  // namespace kiln
