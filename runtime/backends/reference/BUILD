load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "reference",
    srcs = [
        "arithmetic_ops.cc",
        "real.cc",
        "reference.cc",
        "reference_backend.cc",
    ],
    hdrs = [
        "arithmetic_ops.h",
        "real.h",
        "reference.h",
        "reference_backend.h",
    ],
    copts = ["-O3"],
    implementation_deps = [
        "//base",
        "//runtime/arithmetic",
        "//runtime/arithmetic:function_table",
        "//runtime/arithmetic:functions",
        "//runtime/format",
        "@absl",
    ],
    deps = [
        "//runtime/backends",
        "//runtime/format:graph",
    ],
)

cc_test(
    name = "real_test",
    size = "small",
    srcs = ["real_test.cc"],
    deps = [
        ":reference",
        "@gtest",
    ],
)
