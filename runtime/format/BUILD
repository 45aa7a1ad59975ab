load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:proto.bzl", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "format",
    srcs = [
        "check.cc",
        "digest.cc",
        "file.cc",
        "image_input.cc",
        "indexed_shapes.cc",
        "layout.cc",
        "npy.cc",
        "plan.cc",
        "shapes.cc",
        "sparse_boxes.cc",
        "sum_bound.cc",
    ],
    hdrs = [
        "arity.h",
        "check.h",
        "digest.h",
        "file.h",
        "image_input.h",
        "indexed_shapes.h",
        "layout.h",
        "npy.h",
        "plan.h",
        "shapes.h",
        "sparse_boxes.h",
        "sum_bound.h",
    ],
    implementation_deps = [
        "//base",
        "@protobuf",
    ],
    deps = [
        ":file_proto",
        ":graph",
        ":op_proto",
        ":plan_proto",
        ":tensor",
        "@absl",
    ],
)

kiln_proto_library(
    name = "metadata_proto",
    src = "metadata.proto",
    visibility = ["//:__subpackages__"],
)

kiln_proto_library(
    name = "op_proto",
    src = "op.proto",
    visibility = ["//:__subpackages__"],
)

cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    implementation_deps = ["//base"],
    deps = ["@absl"],
)

cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    deps = [
        ":op_proto",
        ":tensor",
    ],
)

kiln_proto_library(
    name = "plan_proto",
    src = "plan.proto",
    visibility = ["//:__subpackages__"],
)

kiln_proto_library(
    name = "file_proto",
    src = "file.proto",
    deps = [
        "//runtime/format:metadata_proto",
        "//runtime/format:op_proto",
        "//runtime/format:plan_proto",
    ],
)

kiln_test(
    name = "format_test",
    size = "small",
    srcs = [
        "format_test.cc",
        "npy_test.cc",
    ],
    deps = [
        ":format",
        "//base:testing",
        "//runtime/testing:fixtures",
    ],
)
