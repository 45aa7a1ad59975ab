load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//npu/plugins:__subpackages__"])

kiln_library(
    name = "include",
    testonly = True,
    hdrs = ["rknn_api.h"],
    includes = ["."],
)
