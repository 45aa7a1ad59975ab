load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "evaluation",
    srcs = [
        "assessment.cc",
        "class_map.cc",
        "comparison.cc",
        "evaluation.cc",
        "evaluator.cc",
        "image_selection.cc",
        "model_pair.cc",
        "preprocessing_search.cc",
        "saved_outputs.cc",
        "suspects.cc",
        "thumbnail.cc",
    ],
    hdrs = [
        "assessment.h",
        "class_map.h",
        "comparison.h",
        "evaluation.h",
        "evaluator.h",
        "image_selection.h",
        "model_pair.h",
        "preprocessing_search.h",
        "saved_outputs.h",
        "suspects.h",
        "thumbnail.h",
    ],
    implementation_deps = [
        "//compiler/passes",
        "//npu",
        "//verify/metrics",
        "//vision/io:image_file",
        "//vision/presets",
    ],
    deps = [
        "//base",
        "//runtime",
        "//runtime/format:graph",
        "//runtime/format:metadata_proto",
        "//verify/accuracy",
        "//verify/datasets",
        "//verify/datasets:types",
        "//verify/models",
        "//verify/precision",
        "//vision/core",
        "@absl",
    ],
)

cc_test(
    name = "evaluation_test",
    size = "small",
    srcs = ["evaluation_test.cc"],
    data = ["//examples:shapes.onnx"],
    deps = [
        ":evaluation",
        "//base",
        "//base:sha256",
        "//base:testing",
        "//examples:shapes",
        "//runtime/format",
        "//vision/core",
        "//vision/io:image_file",
    ],
)
