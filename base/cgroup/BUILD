load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "cgroup",
    srcs = ["cpu_quota.cc"],
    hdrs = ["cpu_quota.h"],
    implementation_deps = ["@absl"],
)
