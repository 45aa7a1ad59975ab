load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "calibration",
    srcs = [
        "calibration_review.cc",
        "calibration_set.cc",
        "compile_model.cc",
    ],
    hdrs = [
        "calibration_review.h",
        "calibration_set.h",
        "compile_model.h",
    ],
    implementation_deps = [
        "//base",
        "//base:sha256",
        "//compiler",
        "//compiler/targets",
        "//runtime/format",
        "//verify/tuning",
        "//vision/io:image_file",
        "//vision/presets",
    ],
    deps = [
        "//compiler/quantize",
        "//npu",
        "//runtime",
        "//runtime/format:metadata_proto",
        "//verify/datasets",
        "//verify/evaluation",
        "//verify/models",
        "//vision/core",
        "@absl",
    ],
)

cc_test(
    name = "calibration_test",
    size = "small",
    srcs = ["calibration_test.cc"],
    deps = [
        ":calibration",
        "//base",
        "//base:testing",
        "//examples:shapes",
        "//runtime/format",
        "//vision/core",
        "//vision/io:image_file",
        "//vision/presets",
    ],
)
