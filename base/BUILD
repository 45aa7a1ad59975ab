load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools:cc.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "base",
    srcs = [
        "directory_lock.cc",
        "file.cc",
        "folder.cc",
        "interrupt.cc",
        "partial_file.cc",
        "staging_directory.cc",
        "subprocess.cc",
        "text_proto.cc",
        "thread_pool.cc",
        "typed_text.cc",
    ],
    hdrs = [
        "clock.h",
        "directory_lock.h",
        "event.h",
        "file.h",
        "folder.h",
        "interrupt.h",
        "partial_file.h",
        "progress.h",
        "stage.h",
        "staging_directory.h",
        "status.h",
        "subprocess.h",
        "text_proto.h",
        "thread_pool.h",
        "typed_text.h",
        "version.h",
    ],
    implementation_deps = [
        "//base/cgroup",
        "@hwy",
    ],
    deps = [
        "@absl",
        "@protobuf",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "@absl",
        "@gtest",
    ],
)

kiln_test(
    name = "file_test",
    size = "small",
    srcs = [
        "file_test.cc",
        "staging_directory_test.cc",
    ],
    deps = [
        ":base",
        ":testing",
        "@gtest",
    ],
)

kiln_library(
    name = "sha256",
    srcs = [
        "file_hash.cc",
        "sha256.cc",
    ],
    hdrs = [
        "file_hash.h",
        "sha256.h",
    ],
    implementation_deps = [
        ":base",
        "@openssl",
    ],
    deps = ["@absl"],
)

cc_test(
    name = "thread_pool_test",
    size = "small",
    srcs = ["thread_pool_test.cc"],
    deps = [
        ":base",
        ":testing",
        "@gtest",
    ],
)

cc_test(
    name = "inputs_test",
    size = "small",
    srcs = ["inputs_test.cc"],
    deps = [
        ":base",
        ":testing",
        "@gtest",
    ],
)

cc_test(
    name = "interrupt_test",
    size = "small",
    srcs = ["interrupt_test.cc"],
    deps = [
        ":base",
        ":testing",
        "@gtest",
    ],
)

cc_library(
    name = "yaml",
    srcs = ["yaml.cc"],
    hdrs = ["yaml.h"],
    implementation_deps = [":base"],
    deps = [
        "@absl",
        "@yaml",
    ],
)

cc_test(
    name = "yaml_test",
    size = "small",
    srcs = ["yaml_test.cc"],
    deps = [
        ":base",
        ":testing",
        ":yaml",
        "@gtest",
    ],
)

cc_library(
    name = "page_template",
    srcs = ["page_template.cc"],
    hdrs = ["page_template.h"],
    copts = ["-O1"],
    implementation_deps = [
        "@absl",
        "@inja",
    ],
    deps = ["@json"],
)

cc_test(
    name = "subprocess_test",
    size = "small",
    srcs = ["subprocess_test.cc"],
    deps = [
        ":base",
        ":testing",
        "@gtest",
    ],
)
