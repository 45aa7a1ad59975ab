load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools:cc.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "controller",
    srcs = [
        "admission.cc",
        "board_health.cc",
        "clock_check.cc",
        "controller.cc",
        "dispatch.cc",
        "driver.cc",
        "evaluation_scorer.cc",
        "fault.cc",
        "lifecycle.cc",
        "queue.cc",
        "reporter.cc",
        "request_handler.cc",
        "schedules.cc",
    ],
    hdrs = [
        "admission.h",
        "board_health.h",
        "clock_check.h",
        "controller.h",
        "dispatch.h",
        "driver.h",
        "evaluation_scorer.h",
        "fault.h",
        "lifecycle.h",
        "queue.h",
        "reporter.h",
        "request_handler.h",
        "schedules.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        "//farm/analysis",
        "//farm/protocol:evaluation_proto",
        "//farm/runners",
        "//verify/accuracy",
    ],
    deps = [
        "//base",
        "//farm/lab",
        "//farm/protocol",
        "//farm/protocol:agent_proto",
        "//farm/protocol:soak_proto",
        "//farm/store",
        "@absl",
    ],
)

kiln_test(
    name = "controller_test",
    srcs = [
        "board_health_test.cc",
        "controller_test.cc",
        "evaluation_scorer_test.cc",
        "lifecycle_test.cc",
        "queue_test.cc",
    ],
    data = [
        "//farm/agent:kiln-agent",
        "//farm/runners:faulty.so",
    ],
    deps = [
        ":controller",
        "//base",
        "//base:sha256",
        "//base:testing",
        "//farm/agent",
        "//farm/analysis",
        "//farm/client",
        "//farm/protocol",
        "//farm/protocol:evaluation_proto",
        "//farm/runners",
        "//farm/store",
        "//farm/telemetry",
        "//farm/testing",
    ],
)

# For tools/test_board.
cc_binary(
    name = "usb_test",
    testonly = True,
    srcs = ["usb_test.cc"],
    tags = ["no-asan"],
    deps = [
        ":controller",
        "//base:testing",
        "//farm/client",
        "//farm/store",
        "//farm/testing",
        "//farm/transport",
        "//farm/transport:usb_host",
    ],
)
