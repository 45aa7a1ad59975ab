load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "tuning",
    srcs = ["tune.cc"],
    hdrs = ["tune.h"],
    implementation_deps = [
        "//base",
        "//compiler/cost",
        "//compiler/emit",
        "//compiler/passes",
        "//verify/evaluation",
    ],
    deps = [
        "//compiler/quantize",
        "//runtime",
        "//runtime/format:graph",
        "//runtime/format:metadata_proto",
        "//verify/datasets",
        "@absl",
    ],
)

cc_test(
    name = "tune_test",
    size = "small",
    srcs = ["tune_test.cc"],
    data = ["//examples:shapes.onnx"],
    deps = [
        ":tuning",
        "//base:testing",
        "//examples:shapes",
        "//verify/models",
        "//vision/core",
        "//vision/io:image_file",
    ],
)
