load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "lab",
    srcs = [
        "config.cc",
        "cron.cc",
        "disk_space.cc",
        "job_labels.cc",
        "orders.cc",
    ],
    hdrs = [
        "config.h",
        "cron.h",
        "disk_space.h",
        "job_labels.h",
        "orders.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        ":first_config",
        "//base",
        "//base:yaml",
        "//farm/protocol",
    ],
    deps = [
        "//farm/protocol:lab_proto",
        "//farm/protocol:soak_proto",
        "//farm/transport",
        "@absl",
    ],
)

embed_text(
    name = "first_config",
    src = "lab.yaml",
)

cc_test(
    name = "lab_test",
    size = "small",
    srcs = ["lab_test.cc"],
    deps = [
        ":lab",
        "//base:testing",
    ],
)
