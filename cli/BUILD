load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "cli",
    srcs = [
        "bench.cc",
        "check.cc",
        "command.cc",
        "compare.cc",
        "compile.cc",
        "config.cc",
        "console.cc",
        "eval.cc",
        "export.cc",
        "farm.cc",
        "inspect.cc",
        "layers.cc",
        "pack.cc",
        "perf.cc",
        "placement.cc",
        "prune.cc",
        "qualify.cc",
        "report.cc",
        "report_outcome.cc",
        "resource_exhaustion.cc",
        "run.cc",
        "verify.cc",
    ],
    hdrs = [
        "command.h",
        "config.h",
        "console.h",
        "placement.h",
        "report_outcome.h",
        "resource_exhaustion.h",
        "subcommands.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        "//base:yaml",
        "//base/terminal",
        "//compiler/vendors",
        "//farm/client",
        "//npu/toolchain",
        "//verify/accuracy",
        "//verify/precision",
        "//verify/report",
        "//vision/core",
        "//vision/io:video",
        "//vision/presets",
        "//workflow:farm_commands",
    ],
    deps = [
        "//base",
        "//base/flags",
        "//farm/analysis",
        "//workflow",
        "@absl",
    ],
)

cc_binary(
    name = "kiln",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":cli",
        "//base",
    ],
)

cc_test(
    name = "cli_test",
    size = "medium",
    srcs = [
        "cli_test.cc",
        "qualify_test.cc",
        "testing.h",
        "verify_test.cc",
    ],
    data = [
        ":kiln",
        "//examples:shapes.onnx",
        "//farm/agent:kiln-agent",
    ],
    deps = [
        "//base",
        "//base:testing",
        "//examples:shapes",
        "//runtime/format",
        "@absl",
        "@json",
    ],
)

cc_test(
    name = "farm_test",
    srcs = ["farm_test.cc"],
    data = [
        ":kiln",
        "//examples:shapes.onnx",
        "//farm/agent:kiln-agent",
    ],
    tags = ["no-asan"],
    deps = [
        "//base",
        "//base:testing",
        "//examples:shapes",
        "//farm/store",
        "//farm/testing",
        "@absl",
        "@curl",
        "@json",
    ],
)
