load("@rules_cc//cc:defs.bzl", "cc_test")
load("//third_party:proto.bzl", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "telemetry",
    srcs = [
        "process_meter.cc",
        "profile.cc",
        "sensors.cc",
    ],
    hdrs = [
        "process_meter.h",
        "profile.h",
        "sensors.h",
    ],
    implementation_deps = [
        ":profiles/generic.textproto_text",
        ":profiles/jetson.textproto_text",
        ":profiles/kria.textproto_text",
        ":profiles/raspberry-pi.textproto_text",
        ":profiles/rdk-x3.textproto_text",
        ":profiles/rdk-x5.textproto_text",
        ":profiles/rk3588.textproto_text",
        "//base",
        "//farm/protocol",
        "//runtime:thermal_governor",
    ],
    deps = [
        ":profile_proto",
        "//farm/protocol:agent_proto",
        "//farm/protocol:soak_proto",
        "@absl",
    ],
)

kiln_proto_library(
    name = "profile_proto",
    src = "profile.proto",
    deps = ["//farm/protocol:soak_proto"],
)

_PROFILES = glob(["profiles/*.textproto"])

[embed_text(
    name = profile + "_text",
    src = profile,
) for profile in _PROFILES]

cc_test(
    name = "telemetry_test",
    size = "small",
    srcs = ["telemetry_test.cc"],
    deps = [
        ":telemetry",
        "//base",
        "//base:testing",
    ],
)
