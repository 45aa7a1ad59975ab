load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "report",
    srcs = [
        "page.cc",
        "report.cc",
    ],
    hdrs = ["report.h"],
    copts = ["-O1"],
    implementation_deps = [
        ":page_template",
        "//base",
        "//base:page_template",
        "//npu/toolchain",
        "//vision/core",
        "//vision/io:image_file",
    ],
    deps = [
        "//verify/diagnose",
        "@absl",
        "@json",
    ],
)

embed_text(
    name = "page_template",
    src = "page.html",
)

cc_test(
    name = "report_test",
    size = "small",
    srcs = ["report_test.cc"],
    deps = [
        ":report",
        "//base:testing",
        "@json",
    ],
)
