load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "terminal",
    srcs = [
        "progress_bar.cc",
        "progress_log.cc",
    ],
    hdrs = [
        "progress_bar.h",
        "progress_log.h",
    ],
    copts = ["-O1"],
    implementation_deps = ["@indicators"],
    deps = [
        "//base",
        "@absl",
    ],
)
