load(":dependencies.bzl", "allow_list_test", "dependency_test")

exports_files(["clang_tidy.sh"])

# The rules that docs/architecture.md lists.

allow_list_test(
    name = "allow_list_test",
    allow_list = "allowed_dependencies.txt",
    targets = [
        "//cli:kiln",
        "//farm/agent:kiln-agent",
        "//python:_native.so",
        "//runtime:kiln-layers",
        "//sdk:libkiln.so",
    ],
)

dependency_test(
    name = "runtime_dependencies_test",
    pattern = "@(onnx|opencv|grpc)//|^//(cli|compiler|farm|npu|verify|vision|workflow)[/:]",
    targets = ["//runtime"],
)

dependency_test(
    name = "reference_dependencies_test",
    pattern = "^//runtime/(backends/cpu|executor|kernels|simd)[/:]",
    targets = ["//runtime/backends/reference"],
)

_COMPILER = [
    "//compiler",
    "//compiler/prune",
]

dependency_test(
    name = "compiler_dependencies_test",
    pattern = "@(opencv|grpc)//|^//(cli|farm|verify|vision|workflow)[/:]",
    targets = _COMPILER,
)

dependency_test(
    name = "onnx_dependencies_test",
    pattern = "@onnx//",
    targets = ["//cli:kiln"],
    through = "^//compiler/onnx:",
)

dependency_test(
    name = "vision_dependencies_test",
    pattern = "@(onnx|opencv)//|^//compiler[/:]",
    targets = ["//vision/core"],
)

dependency_test(
    name = "agent_dependencies_test",
    pattern = "@(onnx|opencv)//|^//compiler[/:]",
    targets = ["//farm/agent:kiln-agent"],
)

dependency_test(
    name = "python_dependencies_test",
    pattern = "@grpc//|^//(cli|farm)[/:]",
    targets = ["//python:_native.so"],
)

# Both kinds of query find a breach where there is one.

dependency_test(
    name = "finds_indirect_use_test",
    expected = True,
    pattern = "@opencv//",
    targets = ["//cli:kiln"],
)

dependency_test(
    name = "finds_direct_use_test",
    expected = True,
    pattern = "@onnx//",
    targets = ["//cli:kiln"],
    through = "^//runtime[/:]",
)
