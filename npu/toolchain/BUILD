load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "toolchain",
    srcs = [
        "simulator.cc",
        "toolchain.cc",
    ],
    hdrs = [
        "simulator.h",
        "toolchain.h",
    ],
    copts = ["-O1"],
    implementation_deps = [
        ":driver_text",
        ":qdq_text",
        "//npu/vendors:scripts",
        "//runtime/backends",
        "//runtime/format",
    ],
    deps = [
        "//base",
        "//runtime",
        "//runtime/format:graph",
        "@absl",
        "@json",
    ],
)

embed_text(
    name = "driver_text",
    src = "driver.py",
)

embed_text(
    name = "qdq_text",
    src = "qdq.py",
)
