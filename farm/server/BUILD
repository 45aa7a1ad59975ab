load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "server",
    srcs = [
        "blob_references.cc",
        "conclusion.cc",
        "http.cc",
        "metrics.cc",
        "newest_model.cc",
        "pages.cc",
        "retention.cc",
        "server.cc",
        "webhook.cc",
    ],
    hdrs = [
        "blob_references.h",
        "conclusion.h",
        "http.h",
        "metrics.h",
        "newest_model.h",
        "pages.h",
        "retention.h",
        "server.h",
        "webhook.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        "//farm/analysis",
        "//farm/controller",
        "//farm/protocol:evaluation_proto",
        "//farm/report",
        "//farm/transport:usb_host",
        "@curl",
        "@httplib",
    ],
    deps = [
        "//base",
        "//farm/lab",
        "//farm/protocol",
        "//farm/store",
        "//farm/transport",
        "@absl",
    ],
)

cc_test(
    name = "server_test",
    srcs = ["server_test.cc"],
    data = [
        "//farm/agent:kiln-agent",
        "//farm/runners:faulty.so",
    ],
    deps = [
        ":server",
        "//base",
        "//base:testing",
        "//farm/agent",
        "//farm/client",
        "//farm/runners",
        "//farm/store",
        "//farm/telemetry",
        "//farm/testing",
        "//farm/transport",
    ],
)
