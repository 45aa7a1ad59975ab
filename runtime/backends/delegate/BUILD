load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "delegate",
    srcs = [
        "delegate_backend.cc",
        "image_encoder.cc",
        "plugin.cc",
        "subgraphs.cc",
    ],
    hdrs = [
        "delegate_backend.h",
        "image_encoder.h",
        "plugin.h",
        "subgraphs.h",
    ],
    implementation_deps = [
        "//base",
        "//runtime/arithmetic",
        "//runtime/format",
    ],
    linkopts = ["-ldl"],
    deps = [
        ":runner_api",
        "//runtime/backends",
        "//runtime/format:graph",
        "//runtime/format:metadata_proto",
        "//runtime/format:op_proto",
        "//runtime/format:tensor",
        "@absl",
    ],
)

exports_files(["runner_api.h"])

# Separate: a runner links nothing of Kiln's.
cc_library(
    name = "runner_api",
    hdrs = ["runner_api.h"],
)

cc_test(
    name = "image_encoder_test",
    size = "small",
    srcs = ["image_encoder_test.cc"],
    deps = [
        ":delegate",
        "//base:testing",
    ],
)
