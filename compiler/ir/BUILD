load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "ir",
    srcs = [
        "builder.cc",
        "edit.cc",
        "formula.cc",
        "resample.cc",
        "text.cc",
    ],
    hdrs = [
        "builder.h",
        "edit.h",
        "formula.h",
        "resample.h",
        "text.h",
    ],
    implementation_deps = [
        "//base",
        "//runtime/backends/reference",
        "//runtime/format",
        "@protobuf",
    ],
    deps = [
        "//runtime/format:graph",
        "//runtime/format:op_proto",
        "@absl",
    ],
)

cc_test(
    name = "ir_test",
    size = "small",
    srcs = ["ir_test.cc"],
    deps = [
        ":ir",
        "//compiler:testing",
        "//runtime/backends/reference",
        "@gtest",
    ],
)
