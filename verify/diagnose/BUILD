load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "diagnose",
    srcs = [
        "consistency.cc",
        "diagnosis.cc",
        "disagreements.cc",
        "layer_errors.cc",
        "layer_match.cc",
        "preprocessing_mismatch.cc",
        "shared_scale.cc",
        "stages.cc",
        "weights_only.cc",
    ],
    hdrs = [
        "consistency.h",
        "diagnosis.h",
        "disagreements.h",
        "layer_errors.h",
        "layer_match.h",
        "preprocessing_mismatch.h",
        "shared_scale.h",
        "stages.h",
        "verification.h",
        "weights_only.h",
    ],
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    implementation_deps = [
        "//compiler/ir",
        "//compiler/plan",
        "//npu",
        "//npu/toolchain",
        "//runtime:layers",
        "//runtime/arithmetic:functions",
        "//runtime/format",
        "//verify/metrics",
        "//vision/core",
        "//vision/io:image_file",
    ],
    deps = [
        "//base",
        "//compiler/quantize",
        "//runtime",
        "//runtime/format:graph",
        "//verify/accuracy",
        "//verify/evaluation",
        "@absl",
    ],
)

cc_test(
    name = "diagnosis_test",
    size = "small",
    srcs = ["diagnosis_test.cc"],
    data = ["//examples:shapes.onnx"],
    deps = [
        ":diagnose",
        "//base:testing",
        "//compiler",
        "//examples:shapes",
        "//verify/evaluation",
        "//vision/core",
        "//vision/io:image_file",
    ],
)
