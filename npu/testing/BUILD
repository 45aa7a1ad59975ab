# Tests --toolchain on fake toolchains. It needs the Python oracles, so run it through tools/test_corpus.
sh_test(
    name = "toolchain_test",
    size = "large",
    srcs = ["//tools/oracles:pytest.sh"],
    args = ["$(rootpath toolchain_test.py)"],
    data = [
        "fake_vendors.py",
        "mixed_model.py",
        "operator_graphs.py",
        "toolchain_test.py",
        "vendor_checkers.py",
        "//cli:kiln",
        "//examples:draw_shapes",
        "//examples:shapes.onnx",
    ],
    tags = ["corpus"],
)
