load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "source",
    srcs = [
        "assembler.cc",
        "geometry.cc",
    ],
    hdrs = [
        "assembler.h",
        "geometry.h",
        "source.h",
    ],
    implementation_deps = [
        "//base",
        "//compiler/ir",
        "//runtime/format",
    ],
    deps = [
        "//compiler/ops",
        "//runtime/format:graph",
        "@absl",
    ],
)

cc_test(
    name = "assembler_test",
    size = "small",
    srcs = ["assembler_test.cc"],
    deps = [
        ":source",
        "//base:testing",
    ],
)
