load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "models",
    srcs = [
        "open_model.cc",
        "properties.cc",
    ],
    hdrs = [
        "open_model.h",
        "properties.h",
    ],
    implementation_deps = [
        "//base",
        "//npu/toolchain",
        "@protobuf",
    ],
    deps = [
        "//compiler",
        "//runtime",
        "//runtime/format:metadata_proto",
        "//vision/presets",
        "@absl",
    ],
)

cc_test(
    name = "models_test",
    size = "small",
    srcs = ["models_test.cc"],
    data = ["//examples:shapes.onnx"],
    deps = [
        ":models",
        "//base:testing",
    ],
)
