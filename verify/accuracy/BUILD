load("//third_party:proto.bzl", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "accuracy",
    srcs = [
        "accuracy.cc",
        "checks.cc",
        "class_checks.cc",
        "label_consistency.cc",
        "limits.cc",
        "measurement.cc",
        "object_matches.cc",
        "predictions.cc",
    ],
    hdrs = [
        "accuracy.h",
        "checks.h",
        "class_checks.h",
        "label_consistency.h",
        "limits.h",
        "measurement.h",
        "object_matches.h",
        "predictions.h",
        "verdict.h",
    ],
    implementation_deps = ["//base"],
    deps = [
        ":measurement_proto",
        "//verify/datasets:types",
        "//verify/metrics",
        "//vision/core",
        "@absl",
    ],
)

kiln_test(
    name = "accuracy_test",
    size = "small",
    srcs = [
        "accuracy_test.cc",
        "checks_test.cc",
        "predictions_test.cc",
    ],
    deps = [
        ":accuracy",
        "//base:testing",
        "@absl",
    ],
)

kiln_proto_library(
    name = "measurement_proto",
    src = "measurement.proto",
)
