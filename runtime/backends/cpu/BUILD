load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "cpu",
    srcs = [
        "box_masks.cc",
        "cpu_backend.cc",
    ],
    hdrs = [
        "box_masks.h",
        "cpu_backend.h",
    ],
    copts = ["-O3"],
    implementation_deps = [
        "//base",
        "//runtime/kernels",
    ],
    deps = [
        "//runtime/backends",
        "//runtime/executor",
        "//runtime/format",
        "//runtime/format:graph",
        "@absl",
    ],
)

cc_test(
    name = "box_masks_test",
    size = "small",
    srcs = ["box_masks_test.cc"],
    deps = [
        ":cpu",
        "@gtest",
    ],
)
