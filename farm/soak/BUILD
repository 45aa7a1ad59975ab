load("@rules_cc//cc:defs.bzl", "cc_test")
load("//third_party:proto.bzl", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "soak",
    srcs = [
        "blob_cache.cc",
        "blobs.cc",
        "contend.cc",
        "frame_baseline.cc",
        "lane.cc",
        "resource_monitor.cc",
        "soak_child.cc",
        "trace.cc",
    ],
    hdrs = [
        "blob_cache.h",
        "blobs.h",
        "clock.h",
        "frame_baseline.h",
        "lane.h",
        "progress.h",
        "resource_monitor.h",
        "soak_child.h",
        "trace.h",
    ],
    implementation_deps = [
        "//base:sha256",
        "//farm/protocol:layers_proto",
        "//runtime:layers",
        "//runtime/format",
    ],
    deps = [
        ":task_proto",
        "//base",
        "//farm/protocol",
        "//farm/protocol:blob_proto",
        "//farm/protocol:evaluation_proto",
        "//farm/runners",
        "//runtime:thermal_governor",
        "//vision/core",
        "@absl",
    ],
)

kiln_proto_library(
    name = "task_proto",
    src = "task.proto",
    deps = ["//farm/protocol:soak_proto"],
)

cc_test(
    name = "lane_test",
    size = "small",
    srcs = [
        "blob_cache_test.cc",
        "inexact_runner_test.cc",
        "lane_test.cc",
    ],
    data = [
        "//farm/runners:faulty.so",
        "//farm/runners:scripted_detector.so",
    ],
    deps = [
        ":soak",
        "//base",
        "//base:sha256",
        "//base:testing",
        "//farm/runners",
        "//runtime/testing:fixtures",
    ],
)
