load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "store",
    srcs = [
        "database.cc",
        "lab_blobs.cc",
        "lab_store.cc",
        "postgres.cc",
        "sqlite.cc",
        "store.cc",
    ],
    hdrs = [
        "database.h",
        "lab_store.h",
        "postgres.h",
        "store.h",
    ],
    implementation_deps = [
        "//base",
        "//base:sha256",
        "//farm/protocol",
        "@pq",
        "@protobuf",
        "@sqlite",
    ],
    deps = [
        "//farm/protocol:lab_proto",
        "//farm/protocol:soak_proto",
        "@absl",
    ],
)

cc_test(
    name = "store_test",
    size = "small",
    srcs = ["store_test.cc"],
    deps = [
        ":store",
        "//base",
        "//base:testing",
        "@sqlite",
    ],
)
