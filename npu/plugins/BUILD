load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_binary", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

# A board builds these sources itself, with build.sh. Here they are linked with fakes of the vendors' libraries.
kiln_library(
    name = "plugins",
    srcs = [
        "device_tensor.cc",
        "npu_session.cc",
    ],
    hdrs = [
        "device_tensor.h",
        "npu_session.h",
        "status.h",
    ],
    deps = ["//runtime/backends/delegate:runner_api"],
    alwayslink = True,
)

kiln_binary(
    name = "rdk-x5.so",
    testonly = True,
    srcs = ["rdk_x5.cc"],
    linkshared = True,
    deps = [
        ":plugins",
        "//npu/plugins/testing:fake_dnn",  # keep
    ],
)

kiln_binary(
    name = "rk3588.so",
    testonly = True,
    srcs = ["rk3588.cc"],
    linkshared = True,
    deps = [
        ":plugins",
        "//npu/plugins/testing:fake_rknn",  # keep
    ],
)

cc_test(
    name = "plugins_test",
    srcs = ["plugins_test.cc"],
    data = [
        ":rdk-x5.so",
        ":rk3588.so",
    ],
    deps = [
        "//base:testing",
        "//npu/plugins/testing:fake_device",
        "//runtime/backends/delegate",
        "@absl",
    ],
)
