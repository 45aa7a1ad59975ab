load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load(":isa.bzl", "isa_library")

cc_library(
    name = "descriptor",
    srcs = [
        "descriptor.cc",
        "descriptor_table.h",
    ],
    hdrs = ["descriptor.h"],
    copts = ["-O3"],
    implementation_deps = ["//runtime/arithmetic:bounds"],
    visibility = [
        "//compiler:__subpackages__",
        "//runtime:__subpackages__",
    ],
    deps = ["//runtime/format:tensor"],
)

cc_library(
    name = "descriptor_table",
    hdrs = ["descriptor_table.h"],
    visibility = ["//compiler/conformance:__pkg__"],
    deps = [
        ":descriptor",
        "//runtime/arithmetic:bounds",
    ],
)

cc_library(
    name = "kernels",
    hdrs = ["kernels.h"],
    visibility = [
        "//compiler/conformance:__pkg__",
        "//runtime:__subpackages__",
    ],
    deps = [
        ":descriptor",
        "//runtime/format:tensor",
    ],
)

_AVX2 = [
    "-march=haswell",
    "-maes",
    "-mtune=znver3",
]

isa_library(
    name = "avx2",
    copts = _AVX2,
    cpu = "x86_64",
)

isa_library(
    name = "vnni",
    copts = [
        "-march=icelake-client",
        "-maes",
        "-mtune=znver4",
    ],
    cpu = "x86_64",
)

# VNNI's packing and loops with its instruction spelt out, for machines without it.
isa_library(
    name = "vnni_emulated",
    testonly = True,
    copts = _AVX2 + ["-DKILN_EMULATE_VNNI"],
    cpu = "x86_64",
    visibility = ["//compiler/conformance:__pkg__"],
)

isa_library(
    name = "neon",
    copts = [
        "-march=armv8-a",
        "-mtune=cortex-a53",
    ],
    cpu = "aarch64",
)

isa_library(
    name = "dotprod",
    copts = [
        "-march=armv8.2-a+dotprod",
        "-mtune=cortex-a55",
    ],
    cpu = "aarch64",
)

cc_library(
    name = "dispatch",
    srcs = ["dispatch.cc"],
    hdrs = ["dispatch.h"],
    visibility = [
        "//compiler:__subpackages__",
        "//runtime:__subpackages__",
    ],
    deps = [
        ":kernels",
        "@hwy",
    ] + select({
        "@platforms//cpu:aarch64": [
            ":dotprod",
            ":neon",
        ],
        "@platforms//cpu:x86_64": [
            ":avx2",
            ":vnni",
        ],
    }),
)

cc_test(
    name = "descriptor_test",
    size = "small",
    srcs = ["descriptor_test.cc"],
    deps = [
        ":descriptor",
        "@gtest",
    ],
)
