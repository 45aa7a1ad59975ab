load("@rules_cc//cc:defs.bzl", "cc_test")
load("//third_party:proto.bzl", "kiln_grpc_library", "kiln_proto_library")
load("//tools:cc.bzl", "kiln_library")

package(default_visibility = ["//:__subpackages__"])

kiln_library(
    name = "protocol",
    srcs = [
        "blob_api.cc",
        "checks.cc",
        "fit.cc",
        "histogram.cc",
        "text.cc",
    ],
    hdrs = [
        "agent_api.h",
        "blob_api.h",
        "checks.h",
        "fit.h",
        "histogram.h",
        "json.h",
        "lab_api.h",
        "limits.h",
        "records.h",
        "text.h",
    ],
    implementation_deps = [
        "//base",
        "//base:sha256",
    ],
    deps = [
        ":agent_proto",
        ":blob_proto",
        ":lab_proto",
        ":soak_proto",
        "@absl",
        "@protobuf",
    ],
)

kiln_proto_library(
    name = "accuracy_proto",
    src = "accuracy.proto",
    deps = ["//verify/accuracy:measurement_proto"],
)

kiln_proto_library(
    name = "soak_proto",
    src = "soak.proto",
    deps = ["//farm/protocol:accuracy_proto"],
)

kiln_proto_library(
    name = "run_proto",
    src = "run.proto",
    deps = [
        "//farm/protocol:accuracy_proto",
        "//farm/protocol:soak_proto",
        "//runtime/format:metadata_proto",
    ],
)

kiln_proto_library(
    name = "blob_proto",
    src = "blob.proto",
)

kiln_proto_library(
    name = "evaluation_proto",
    src = "evaluation.proto",
    deps = [
        "//farm/protocol:soak_proto",
        "//verify/accuracy:measurement_proto",
    ],
)

kiln_proto_library(
    name = "agent_proto",
    src = "agent.proto",
    deps = [
        "//farm/protocol:blob_proto",
        "//farm/protocol:layers_proto",
        "//farm/protocol:soak_proto",
    ],
)

kiln_proto_library(
    name = "lab_proto",
    src = "lab.proto",
    deps = [
        "//farm/protocol:agent_proto",
        "//farm/protocol:blob_proto",
        "//farm/protocol:layers_proto",
        "//farm/protocol:run_proto",
        "//farm/protocol:soak_proto",
    ],
)

cc_test(
    name = "protocol_test",
    size = "small",
    srcs = ["protocol_test.cc"],
    deps = [
        ":protocol",
        "//base:testing",
    ],
)

kiln_proto_library(
    name = "layers_proto",
    src = "layers.proto",
)

kiln_grpc_library(
    name = "stubs",
    srcs = [
        "agent.proto",
        "lab.proto",
    ],
    visibility = ["//farm/transport:__pkg__"],
    deps = [
        "//farm/protocol:agent_proto",
        "//farm/protocol:lab_proto",
    ],
)

cc_test(
    name = "fit_test",
    size = "small",
    srcs = ["fit_test.cc"],
    deps = [
        ":protocol",
        "//base:testing",
    ],
)
