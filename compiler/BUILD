load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "compiler",
    srcs = [
        "check.cc",
        "compile.cc",
        "fallback.cc",
        "import.cc",
    ],
    hdrs = [
        "check.h",
        "compile.h",
        "fallback.h",
        "import.h",
    ],
    implementation_deps = [
        "//base",
        "//compiler/caffe",
        "//compiler/cost",
        "//compiler/emit",
        "//compiler/ir",
        "//compiler/onnx",
        "//compiler/passes",
        "//compiler/plan",
    ],
    deps = [
        "//compiler/quantize",
        "//compiler/source",
        "//compiler/targets",
        "//runtime/format:graph",
        "//runtime/format:metadata_proto",
        "@absl",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//base:testing",
        "//compiler/ir",
        "//runtime",
    ],
)

cc_test(
    name = "compiler_test",
    size = "small",
    srcs = ["compiler_test.cc"],
    deps = [
        ":compiler",
        ":testing",
        "//base:testing",
    ],
)
