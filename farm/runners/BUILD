load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "runners",
    srcs = [
        "library.cc",
        "result_comparison.cc",
        "runner_pipeline.cc",
        "stored_results.cc",
    ],
    hdrs = [
        "library.h",
        "result_comparison.h",
        "runner_pipeline.h",
        "stored_results.h",
    ],
    implementation_deps = [
        "//base",
        "//farm/protocol",
        "//npu/toolchain",
        "//runtime",
        "//runtime/backends/delegate",
        "//runtime/format",
    ],
    deps = [
        "//farm/protocol:evaluation_proto",
        "//runtime/format:metadata_proto",
        "//runtime/format:tensor",
        "//vision/core",
        "@absl",
    ],
)

# runner_api.h is a symbolic link to the header in //runtime/backends/delegate.
cc_library(
    name = "api",
    hdrs = ["runner_api.h"],
    visibility = ["//visibility:public"],
)

cc_binary(
    name = "onnxruntime.so",
    srcs = ["onnxruntime_runner.cc"],
    copts = ["-O1"],
    linkopts = ["-Wl,-rpath,$$ORIGIN/../../lib"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        ":api",
        "@onnxruntime",
    ],
)

cc_binary(
    name = "faulty.so",
    testonly = True,
    srcs = ["faulty_runner.c"],
    linkopts = ["-pthread"],
    linkshared = True,
    deps = [":api"],
)

cc_binary(
    name = "scripted_detector.so",
    testonly = True,
    srcs = ["scripted_detector.c"],
    linkshared = True,
    deps = [":api"],
)

cc_test(
    name = "runners_test",
    size = "small",
    srcs = [
        "onnxruntime_runner_test.cc",
        "result_comparison_test.cc",
        "runners_test.cc",
    ],
    data = [
        "runner_api.h",
        ":faulty.so",
        ":onnxruntime.so",
        "//examples:shapes.onnx",
        "//npu/plugins:rdk-x5.so",
        "//npu/plugins:rk3588.so",
        "//runtime/backends/delegate:runner_api.h",
    ],
    linkopts = ["-Wl,--export-dynamic-symbol=OrtGetApiBase"],
    deps = [
        ":runners",
        "//base",
        "//base:testing",
        "//runtime/backends/delegate",
        "//runtime/testing:fixtures",
        "@onnxruntime",
    ],
)
