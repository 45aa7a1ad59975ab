load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "agent",
    srcs = [
        "agent.cc",
        "journal.cc",
        "offline_timer.cc",
        "supervisor.cc",
    ],
    hdrs = [
        "agent.h",
        "journal.h",
        "offline_timer.h",
        "options.h",
        "supervisor.h",
    ],
    implementation_deps = ["//farm/soak"],
    deps = [
        "//base",
        "//farm/protocol",
        "//farm/protocol:agent_proto",
        "//farm/soak:task_proto",
        "//farm/telemetry",
        "//farm/telemetry:profile_proto",
        "@absl",
    ],
)

cc_binary(
    name = "kiln-agent",
    srcs = ["main.cc"],
    linkopts = ["-Wl,-rpath,$$ORIGIN/../lib"],
    visibility = ["//visibility:public"],
    deps = [
        ":agent",
        "//base",
        "//base/flags",
        "//farm/runners",
        "//farm/soak",
        "//farm/telemetry",
        "//farm/transport",
        "//npu/toolchain",
        "@absl",
    ],
)

# Where the agent looks for it.
genrule(
    name = "onnxruntime_runner",
    srcs = ["//farm/runners:onnxruntime.so"],
    outs = ["runners/onnxruntime.so"],
    cmd = "cp $< $@",
    visibility = ["//visibility:public"],
)

cc_test(
    name = "agent_test",
    size = "small",
    srcs = ["agent_test.cc"],
    deps = [
        ":agent",
        "//base",
        "//base:sha256",
        "//base:testing",
        "//farm/soak",
        "@absl",
    ],
)
