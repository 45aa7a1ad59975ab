load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "onnx",
    srcs = [
        "export.cc",
        "export_ops.cc",
        "export_writer.cc",
        "import.cc",
        "tensors.cc",
    ],
    hdrs = [
        "export.h",
        "export_writer.h",
        "import.h",
        "tensors.h",
    ],
    implementation_deps = [
        "//base",
        "//base:sha256",
        "//compiler/ir",
        "@hwy",
    ],
    deps = [
        "//compiler/ops",
        "//compiler/source",
        "//runtime/format:graph",
        "//runtime/format:tensor",
        "@absl",
        "@onnx",
    ],
)

cc_test(
    name = "export_test",
    size = "small",
    srcs = ["export_test.cc"],
    deps = [
        ":onnx",
        "//base",
        "//base:testing",
        "//compiler/ir",
        "//runtime/arithmetic:function_table",
        "//runtime/backends/reference",
        "//runtime/format",
        "@absl",
    ],
)

kiln_test(
    name = "import_test",
    srcs = [
        "import_test.cc",
        "node_cases_test.cc",
    ],
    data = ["//:docs/operators.md"],
    env_inherit = ["KILN_PREFIX"],
    deps = [
        ":onnx",
        "//base",
        "//compiler",
        "//compiler:testing",
        "//compiler/ops",
        "//compiler/passes",
        "//runtime/backends/reference",
        "//runtime/format",
        "@absl",
        "@gtest",
        "@onnx",
    ],
)
