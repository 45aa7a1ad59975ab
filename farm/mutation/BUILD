load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "shared",
    hdrs = [
        "network.h",
        "random.h",
        "runner_state.h",
    ],
)

cc_binary(
    name = "runner.so",
    srcs = ["runner.cc"],
    linkshared = True,
    deps = [
        ":shared",
        "//farm/runners:api",
    ],
)

kiln_library(
    name = "subject",
    srcs = [
        "dataset.cc",
        "model.cc",
        "oracle.cc",
    ],
    hdrs = [
        "dataset.h",
        "model.h",
        "oracle.h",
    ],
    implementation_deps = [
        "//base",
        "@json",
        "@onnx",
    ],
    deps = [
        ":shared",
        "@absl",
    ],
)

kiln_library(
    name = "mutation",
    srcs = [
        "board_kinds.cc",
        "healthy_kinds.cc",
        "lab.cc",
        "model_kinds.cc",
        "process.cc",
        "runner_kinds.cc",
        "suite.cc",
        "trial.cc",
    ],
    hdrs = [
        "kind.h",
        "lab.h",
        "process.h",
        "suite.h",
        "trial.h",
    ],
    # It mostly waits for other processes.
    copts = ["-O0"],
    implementation_deps = [
        "//base:sha256",
        "@json",
    ],
    deps = [
        ":shared",
        ":subject",
        "//base",
        "@absl",
    ],
)

cc_binary(
    name = "mutate",
    srcs = ["main.cc"],
    copts = ["-O0"],
    data = [
        ":runner.so",
        "//cli:kiln",
        "//farm/agent:kiln-agent",
    ],
    deps = [
        ":mutation",
        "//base",
        "//base/flags",
        "@absl",
    ],
)

# The runner cannot be preloaded before the sanitizer's library.
cc_test(
    name = "suite_test",
    srcs = ["suite_test.cc"],
    data = [
        ":runner.so",
        "//cli:kiln",
        "//farm/agent:kiln-agent",
    ],
    tags = ["no-asan"],
    deps = [
        ":mutation",
        "//base:testing",
    ],
)
