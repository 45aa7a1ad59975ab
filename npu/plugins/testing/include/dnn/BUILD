load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//npu/plugins:__subpackages__"])

kiln_library(
    name = "dnn",
    testonly = True,
    hdrs = [
        "hb_dnn.h",
        "hb_dnn_status.h",
    ],
    includes = [".."],
)
