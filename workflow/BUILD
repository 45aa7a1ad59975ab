load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library", "kiln_test")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "workflow",
    srcs = [
        "bench.cc",
        "check.cc",
        "compare.cc",
        "compile.cc",
        "evaluate.cc",
        "export.cc",
        "inspect.cc",
        "json.cc",
        "layers.cc",
        "model_parameters.cc",
        "pack.cc",
        "perf.cc",
        "prune.cc",
        "run.cc",
        "run_json.cc",
        "verify.cc",
    ],
    hdrs = [
        "bench.h",
        "callbacks.h",
        "check.h",
        "compare.h",
        "compile.h",
        "dataset_parameters.h",
        "evaluate.h",
        "export.h",
        "inspect.h",
        "json.h",
        "layers.h",
        "model_parameters.h",
        "pack.h",
        "perf.h",
        "prune.h",
        "run.h",
        "run_json.h",
        "verify.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        ":perf_template",
        "//base:page_template",
        "//base:sha256",
        "//compiler/ir",
        "//compiler/onnx",
        "//npu",
        "//npu/toolchain",
        "//runtime:layers",
        "//runtime/format",
        "//runtime/format:graph",
        "//verify/report",
        "//vision/io:image_file",
        "//vision/io:video",
        "//vision/presets",
    ],
    deps = [
        "//base",
        "//base/flags",
        "//compiler",
        "//compiler/cost",
        "//compiler/prune",
        "//compiler/targets",
        "//runtime",
        "//runtime/format:metadata_proto",
        "//verify/calibration",
        "//verify/datasets",
        "//verify/diagnose",
        "//verify/evaluation",
        "//verify/latency",
        "//verify/models",
        "//verify/precision",
        "//vision/core",
        "//vision/io",
        "@absl",
        "@json",
    ],
)

# Separate because the Python module must not link the lab, with its gRPC and databases.
kiln_library(
    name = "farm_commands",
    srcs = [
        "farm_boards.cc",
        "farm_jobs.cc",
        "farm_setup.cc",
        "lab_parameters.cc",
        "qualify.cc",
        "report.cc",
    ],
    hdrs = [
        "farm_boards.h",
        "farm_jobs.h",
        "farm_setup.h",
        "lab_parameters.h",
        "qualify.h",
        "report.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        "//base",
        "//farm/lab",
        "//farm/protocol",
        "//farm/report",
        "//farm/server",
        "//farm/transport:usb_host",
    ],
    deps = [
        ":workflow",
        "//base/flags",
        "//farm/analysis",
        "//farm/client",
        "//farm/protocol:lab_proto",
        "//farm/qualification",
        "@absl",
    ],
)

embed_text(
    name = "perf_template",
    src = "perf.html",
)

kiln_test(
    name = "workflow_test",
    size = "medium",
    srcs = [
        "model_commands_test.cc",
        "qualify_test.cc",
    ],
    data = ["//examples:shapes.onnx"],
    deps = [
        ":farm_commands",
        ":workflow",
        "//base",
        "//base:sha256",
        "//base:testing",
        "//examples:shapes",
        "//farm/report",
        "@absl",
        "@json",
    ],
)

cc_test(
    name = "corpus_test",
    size = "large",
    srcs = ["corpus_test.cc"],
    tags = ["corpus"],
    deps = [
        "//base:testing",
        "//verify/evaluation",
        "//verify/models",
    ],
)
