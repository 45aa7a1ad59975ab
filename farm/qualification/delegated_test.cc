// Qualifying a .kiln file with a subgraph. ONNX Runtime stands for the NPU.

#include "base/file.h"
#include "base/testing.h"
#include "compiler/emit/emit.h"
#include "examples/shapes.h"
#include "farm/qualification/candidate.h"
#include "farm/qualification/plan.h"
#include "farm/qualification/qualification.h"
#include "farm/report/report.h"
#include "nlohmann/json.hpp"
#include "runtime/format/file.h"

namespace kiln::farm {
namespace {

class DelegatedQualificationTest : public testing::Test {
 protected:
  DelegatedQualificationTest() {
    CHECK_OK(WriteShapes(TestFolder() / "val", 24, 2));
    CHECK_OK(WriteFile(TestFolder() / "policy.yaml",
                       "max_accuracy_drop_percent: 10"));
    request_.compile.model.path = "examples/shapes.onnx";
    request_.compile.calibration = TestFolder() / "val/images";
    request_.compile.calibration_count = 2;
    request_.compile.options.threads = 1;
    request_.data = TestFolder() / "val/instances.json";
    request_.policy = TestFolder() / "policy.yaml";
    request_.duration = absl::Seconds(1);
    request_.output_directory = TestFolder() / "out";
    compiled_ = Must(ParseModel(Must(CompileModel(request_.compile)).bytes));
    request_.compile.calibration.clear();
    request_.artifact = TestFolder() / "delegated.kiln";
    delegate_.set_runner("onnxruntime");
    delegate_.set_model(Must(ReadFile(request_.compile.model.path)));
  }

  // Writes an artifact whose one node is `delegate_`.
  void WriteArtifact() {
    const Graph& source = compiled_.graph;
    Graph graph = {.values = {source.values[source.inputs[0]],
                              source.values[source.outputs[0]]},
                   .nodes = {{.name = "npu", .inputs = {0}, .output = 1}},
                   .inputs = {0},
                   .outputs = {1}};
    format::Delegate& op = *graph.nodes[0].op.mutable_delegate() = delegate_;
    const Shape& shape = graph.values[1].shape;
    op.add_outputs()->mutable_shape()->Add(shape.begin(), shape.end());
    CHECK_OK(
        WriteFile(request_.artifact, Must(Emit(graph, compiled_.metadata))));
  }

  nlohmann::json RunAndParseReport() {
    WriteArtifact();
    return nlohmann::json::parse(Must(RunQualification(request_)).json);
  }

  QualificationRequest request_;
  ModelFile compiled_;
  format::Delegate delegate_;
};

TEST_F(DelegatedQualificationTest,
       BoardMeasuresAccuracyWithoutCalibrationImages) {
  const nlohmann::json report = RunAndParseReport();
  EXPECT_EQ(report["verdict"], "PASS") << report["cause"];
  EXPECT_EQ(report["model"]["runner"], "onnxruntime");
  EXPECT_EQ(report["accuracy"]["images"], 22);
  EXPECT_EQ(Must(ReadFile(request_.output_directory / "evidence/model.kiln")),
            Must(ReadFile(request_.artifact)));
  EXPECT_EQ(Must(CheckReport(request_.output_directory)).verdict,
            Verdict::kPass);
}

TEST_F(DelegatedQualificationTest, FailsIfTheSubgraphDoesNotOpen) {
  delegate_.set_model("for another chip");
  const nlohmann::json report = RunAndParseReport();
  EXPECT_EQ(report["verdict"], "FAIL");
  EXPECT_THAT(report["cause"].get<std::string>(),
              testing::HasSubstr("node 'npu'"));
}

TEST_F(DelegatedQualificationTest, FailsIfTheFilesPreprocessingIsWrong) {
  for (float& std : *compiled_.metadata.mutable_preprocess()->mutable_std())
    std *= 50;
  EXPECT_EQ(RunAndParseReport()["verdict"], "FAIL");
}

TEST_F(DelegatedQualificationTest, NeedsTheRunnerThatTheFileNames) {
  delegate_.set_runner("absent-npu");
  WriteArtifact();
  // A lab gives an order only to boards with its runner.
  EXPECT_EQ(Must(PlanSoak(Must(ResolveRunner(request_)))).order.runner(),
            "absent-npu");
  EXPECT_THAT(RunQualification(request_), FailsWith("no runner absent-npu"));
  request_.runner = "onnxruntime";
  EXPECT_THAT(RunQualification(request_), FailsWith("drop --runner"));
}

}  // namespace
}  // namespace kiln::farm
