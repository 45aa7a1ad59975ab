load("@rules_cc//cc:defs.bzl", "cc_test")
load("//third_party:proto.bzl", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library")
load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "targets",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    implementation_deps = [
        ":arm-dotprod.textproto_text",
        ":arm-neon.textproto_text",
        ":qdq.textproto_text",
        ":qdq-pow2.textproto_text",
        ":qdq-symmetric.textproto_text",
        ":vitis-dpu.textproto_text",
        ":x86-avx2.textproto_text",
        ":x86-vnni.textproto_text",
        "//base",
        "//npu/vendors:targets",
        "//runtime",
    ],
    deps = [
        ":target_proto",
        "@absl",
    ],
)

kiln_proto_library(
    name = "target_proto",
    src = "target.proto",
)

_FILES = glob(["*.textproto"])

[embed_text(
    name = file + "_text",
    src = file,
) for file in _FILES]

cc_test(
    name = "target_test",
    size = "small",
    srcs = ["target_test.cc"],
    deps = [
        ":targets",
        "//base",
        "//base:testing",
        "//runtime",
    ],
)
