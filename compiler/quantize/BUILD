load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:cc.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "quantize",
    srcs = [
        "domains.cc",
        "fit.cc",
        "fit_weights.cc",
        "histograms.cc",
        "layer.cc",
        "mixer.cc",
        "quantizer.cc",
        "ranges.cc",
        "rounding.cc",
        "saturation.cc",
        "scales.cc",
        "sensitivity.cc",
        "stepper.cc",
        "traits.cc",
    ],
    hdrs = [
        "domains.h",
        "fit.h",
        "fit_weights.h",
        "histograms.h",
        "layer.h",
        "mixer.h",
        "options.h",
        "quantizer.h",
        "ranges.h",
        "rounding.h",
        "saturation.h",
        "scales.h",
        "sensitivity.h",
        "stepper.h",
        "traits.h",
    ],
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    implementation_deps = [
        "//compiler/ir",
        "//compiler/plan",
        "//runtime/arithmetic:bounds",
        "//runtime/arithmetic:functions",
        "//runtime/format",
        "//runtime/kernels",
    ],
    deps = [
        ":matrix",
        "//base",
        "//compiler/cost",
        "//compiler/targets",
        "//runtime/executor",
        "//runtime/format:graph",
        "//runtime/format:tensor",
        "@absl",
    ],
)

# Stepper::Create refuses a CPU without AVX2 before any of this runs.
cc_library(
    name = "matrix",
    srcs = ["matrix.cc"],
    hdrs = ["matrix.h"],
    copts = [
        "-mavx2",
        "-mfma",
    ],
    implementation_deps = ["@eigen"],
    # Eigen gets a namespace of its own, or the linker would mix this build's code and alignment with a plain one's.
    local_defines = [
        "EIGEN_NO_CPUID",
        "Eigen=EigenForAvx2",
    ],
    deps = [
        "//base",
        "@hwy",
    ],
)

kiln_test(
    name = "quantize_test",
    srcs = [
        "mixer_test.cc",
        "quantize_test.cc",
        "sensitivity_test.cc",
        "traits_test.cc",
    ],
    deps = [
        ":quantize",
        "//compiler",
        "//compiler:testing",
        "//compiler/targets",
        "//runtime/arithmetic:bounds",
        "//runtime/backends/reference",
        "//runtime/format",
        "@gtest",
    ],
)
