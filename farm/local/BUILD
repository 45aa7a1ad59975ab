load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "local",
    srcs = [
        "local_lab.cc",
        "supervised_agent.cc",
    ],
    hdrs = [
        "local_lab.h",
        "supervised_agent.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        "//farm/client",
        "//farm/controller",
        "//farm/telemetry",
        "//farm/transport",
    ],
    deps = [
        "//base",
        "//farm/protocol",
        "//farm/protocol:soak_proto",
        "//farm/store",
        "@absl",
    ],
)

cc_test(
    name = "local_lab_test",
    size = "small",
    srcs = ["local_lab_test.cc"],
    data = ["//farm/agent:kiln-agent"],
    deps = [
        ":local",
        "//base:testing",
    ],
)
