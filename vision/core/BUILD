load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//visibility:public"])

kiln_library(
    name = "core",
    srcs = [
        "antialias.cc",
        "color.cc",
        "decode.cc",
        "image.cc",
        "known_fields.cc",
        "masks.cc",
        "nms.cc",
        "pipeline.cc",
        "placement.cc",
        "preprocess.cc",
        "resize.cc",
    ],
    hdrs = [
        "antialias.h",
        "color.h",
        "decode.h",
        "image.h",
        "known_fields.h",
        "loops.h",
        "masks.h",
        "nms.h",
        "pipeline.h",
        "placement.h",
        "preprocess.h",
        "resize.h",
        "resize_loops.h",
        "results.h",
        "simd_targets.h",
    ],
    implementation_deps = [
        "//runtime/arithmetic",
        "//runtime/arithmetic:functions",
        "//runtime/format",
        "//runtime/format:op_proto",
        "@hwy",
    ],
    standalone_srcs = [
        "loops.cc",
        "resize_loops.cc",
    ],
    deps = [
        "//base",
        "//runtime",
        "//runtime/backends",
        "//runtime/format:metadata_proto",
        "//runtime/format:tensor",
        "@absl",
        "@protobuf",
    ],
)

cc_test(
    name = "core_test",
    size = "small",
    srcs = [
        "color_test.cc",
        "decode_test.cc",
        "image_input_test.cc",
        "pipeline_test.cc",
        "preprocess_test.cc",
    ],
    deps = [
        ":core",
        "//base",
        "//base:testing",
        "//runtime/backends/delegate",
        "//runtime/testing:fixtures",
        "@hwy",
        "@opencv",
        "@protobuf",
    ],
)

cc_binary(
    name = "camera_digests",
    testonly = True,
    srcs = ["camera_digests.cc"],
    deps = [
        ":core",
        "@absl",
    ],
)
