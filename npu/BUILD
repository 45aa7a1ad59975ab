load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "npu",
    srcs = [
        "check.cc",
        "compile.cc",
        "inline_subgraphs.cc",
        "lower.cc",
        "operators.cc",
        "partition.cc",
        "quantize.cc",
        "ranges.cc",
        "target.cc",
    ],
    hdrs = [
        "check.h",
        "compile.h",
        "inline_subgraphs.h",
        "lower.h",
        "operators.h",
        "options.h",
        "partition.h",
        "quantize.h",
        "ranges.h",
        "target.h",
    ],
    implementation_deps = [
        "//base",
        "//compiler/emit",
        "//compiler/ir",
        "//compiler/onnx",
        "//compiler/passes",
        "//compiler/plan",
        "//compiler/source",
        "//npu/toolchain",
        "//runtime",
        "//runtime/backends/reference",
        "//runtime/format",
    ],
    deps = [
        "//compiler",
        "//compiler/quantize",
        "//compiler/targets",
        "//runtime/format:graph",
        "//runtime/format:metadata_proto",
        "//runtime/format:op_proto",
        "@absl",
    ],
)

cc_test(
    name = "partition_test",
    size = "small",
    srcs = ["partition_test.cc"],
    deps = [
        ":npu",
        "//base:testing",
        "//compiler:testing",
        "//compiler/emit",
        "//compiler/ir",
        "//compiler/passes",
        "//runtime/backends/reference",
        "//runtime/format",
    ],
)
