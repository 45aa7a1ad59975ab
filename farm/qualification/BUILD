load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "qualification",
    srcs = [
        "candidate.cc",
        "golden_selection.cc",
        "plan.cc",
        "qualification.cc",
        "submission.cc",
        "unfinished_runs.cc",
        "upload.cc",
        "warning_log.cc",
    ],
    hdrs = [
        "candidate.h",
        "golden_selection.h",
        "plan.h",
        "qualification.h",
        "request.h",
        "submission.h",
        "unfinished_runs.h",
        "upload.h",
        "warning_log.h",
    ],
    copts = ["-O1"],
    data = [
        "//farm/agent:kiln-agent",
        "//farm/agent:onnxruntime_runner",
    ],
    implementation_deps = [
        "//base:sha256",
        "//farm/client",
        "//farm/lab",
        "//farm/local",
        "//farm/protocol:evaluation_proto",
        "//farm/report",
        "//farm/runners",
        "//npu",
        "//npu/toolchain",
        "//runtime/backends/delegate",
        "//runtime/format",
        "//vision/core",
        "//vision/io:image_file",
        "//vision/presets",
    ],
    deps = [
        "//base",
        "//farm/analysis",
        "//farm/client:client_proto",
        "//farm/protocol",
        "//farm/protocol:lab_proto",
        "//farm/protocol:run_proto",
        "//verify/accuracy",
        "//verify/accuracy:measurement_proto",
        "//verify/calibration",
        "//verify/datasets",
        "//verify/evaluation",
        "@absl",
    ],
)

cc_test(
    name = "qualification_test",
    size = "medium",
    srcs = [
        "delegated_test.cc",
        "golden_selection_test.cc",
        "qualification_test.cc",
        "warning_log_test.cc",
    ],
    data = ["//examples:shapes.onnx"],
    deps = [
        ":qualification",
        "//base",
        "//base:testing",
        "//compiler/emit",
        "//examples:shapes",
        "//farm/report",
        "//farm/testing",
        "//runtime/format",
        "@json",
    ],
)
