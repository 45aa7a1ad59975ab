load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "fake_device",
    testonly = True,
    hdrs = ["fake_device.h"],
)

cc_library(
    name = "fake_dnn",
    testonly = True,
    srcs = ["fake_dnn.cc"],
    implementation_deps = [":fake_device"],
    deps = ["//npu/plugins/testing/include/dnn"],  # keep
)

cc_library(
    name = "fake_rknn",
    testonly = True,
    srcs = ["fake_rknn.cc"],
    implementation_deps = [":fake_device"],
    deps = ["//npu/plugins/testing/include"],  # keep
)
