load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//third_party:proto.bzl", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "analysis",
    srcs = [
        "accuracy_gates.cc",
        "baseline.cc",
        "board_gates.cc",
        "diagnosis.cc",
        "evaluation_accuracy.cc",
        "feasibility.cc",
        "gate.cc",
        "gates.cc",
        "levels.cc",
        "memory_trend.cc",
        "output_gates.cc",
        "policy.cc",
        "record_audit.cc",
        "sensor_health.cc",
        "slowdown.cc",
        "summary.cc",
    ],
    hdrs = [
        "accuracy_gates.h",
        "baseline.h",
        "board_gates.h",
        "diagnosis.h",
        "evaluation_accuracy.h",
        "feasibility.h",
        "finding.h",
        "gate.h",
        "gates.h",
        "levels.h",
        "memory_trend.h",
        "output_gates.h",
        "policy.h",
        "record_audit.h",
        "rules.h",
        "sensor_health.h",
        "slowdown.h",
        "summary.h",
        "verdict.h",
    ],
    implementation_deps = [
        ":release_policy",
        ":smoke_policy",
        "//base",
        "//base:yaml",
    ],
    deps = [
        ":baseline_proto",
        "//farm/protocol",
        "//farm/protocol:accuracy_proto",
        "//farm/protocol:run_proto",
        "//farm/protocol:soak_proto",
        "//verify/accuracy",
        "@absl",
    ],
)

kiln_proto_library(
    name = "baseline_proto",
    src = "baseline.proto",
    visibility = ["//farm:__subpackages__"],
    deps = [
        "//farm/protocol:accuracy_proto",
        "//farm/protocol:run_proto",
        "//farm/protocol:soak_proto",
    ],
)

embed_text(
    name = "smoke_policy",
    src = "policies/smoke.yaml",
)

embed_text(
    name = "release_policy",
    src = "policies/release.yaml",
)

cc_library(
    name = "simulation",
    testonly = True,
    srcs = ["simulation.cc"],
    hdrs = ["simulation.h"],
    implementation_deps = [
        "//farm/store",
        "@absl",
    ],
    deps = [
        ":analysis",
        "//farm/protocol:run_proto",
    ],
)

cc_test(
    name = "analysis_test",
    size = "small",
    srcs = [
        "accuracy_gates_test.cc",
        "analysis_test.cc",
        "gates_test.cc",
        "output_gates_test.cc",
    ],
    deps = [
        ":analysis",
        ":simulation",
        "//base:testing",
        "@absl",
    ],
)
