load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = [
    "//cli:__pkg__",
    "//farm:__subpackages__",
    "//workflow:__pkg__",
])

kiln_library(
    name = "testing",
    testonly = True,
    srcs = [
        "daemon.cc",
        "jobs.cc",
    ],
    hdrs = [
        "daemon.h",
        "jobs.h",
    ],
    data = ["//farm/runners:faulty.so"],
    implementation_deps = [
        "//base:testing",
        "//farm/analysis",
        "//farm/client",
        "//farm/protocol:evaluation_proto",
        "//farm/runners",
        "@absl",
    ],
    deps = [
        "//base",
        "//farm/protocol",
        "//farm/store",
    ],
)

cc_library(
    name = "faults",
    hdrs = ["faults.h"],
)

cc_binary(
    name = "faults.so",
    testonly = True,
    srcs = ["faults.c"],
    linkshared = True,
    deps = [":faults"],
)

# Its preloaded library cannot come before the sanitizer's.
cc_test(
    name = "fault_test",
    srcs = ["fault_test.cc"],
    data = [
        ":faults.so",
        "//cli:kiln",
        "//farm/agent:kiln-agent",
        "@postgresql//:bin/initdb",
        "@postgresql//:bin/postgres",
    ],
    tags = ["no-asan"],
    deps = [
        ":faults",
        ":testing",
        "//base",
        "//base:testing",
        "//farm/agent",
        "//farm/client",
        "//farm/store",
        "@absl",
        "@protobuf",
    ],
)
