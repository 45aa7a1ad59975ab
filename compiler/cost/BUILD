load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "cost",
    srcs = [
        "cost_model.cc",
        "estimate.cc",
        "mac_count.cc",
    ],
    hdrs = [
        "cost_model.h",
        "estimate.h",
        "mac_count.h",
    ],
    implementation_deps = [
        "//base",
        "//runtime/arithmetic:bounds",
        "//runtime/kernels",
    ],
    deps = [
        "//compiler/targets",
        "//runtime",
        "//runtime/format:graph",
        "//runtime/format:op_proto",
        "//runtime/simd:descriptor",
        "@absl",
        "@json",
    ],
)

cc_test(
    name = "cost_model_test",
    size = "small",
    srcs = ["cost_model_test.cc"],
    deps = [
        ":cost",
        "//compiler:testing",
        "//compiler/emit",
        "@gtest",
        "@json",
    ],
)
