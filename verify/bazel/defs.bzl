"""Gates a model's accuracy with `bazel test`."""

load(":script.bzl", "SET_ATTRS", "kiln_script_test", "quoted")

def _kiln_accuracy_test_impl(ctx):
    source = quoted(ctx.file.source.short_path)
    flags = " ".join([quoted(flag) for flag in ctx.attr.flags])
    model = quoted(ctx.file.model.short_path) if ctx.file.model else '"$TEST_TMPDIR/model.kiln"'
    options = " ".join([quoted(flag) for flag in ctx.attr.compile_flags])
    return kiln_script_test(
        ctx,
        before = [] if ctx.file.model else ['"$kiln" compile %s --calib "$calib" %s %s -o %s' % (source, flags, options, model)],
        command = " ".join([
            '"$kiln" verify %s --against %s --data %s' % (model, source, quoted(ctx.file.data.short_path)),
            '--calib "$calib" --budget %s %s' % (quoted(ctx.attr.budget), flags),
            '--html "$TEST_UNDECLARED_OUTPUTS_DIR/verify.html"',
        ]),
    )

kiln_accuracy_test = rule(
    doc = "Runs `kiln verify`, and leaves its page among the test's outputs. `model` is a .kiln or QDQ ONNX file.",
    implementation = _kiln_accuracy_test_impl,
    test = True,
    attrs = SET_ATTRS | {
        "budget": attr.string(default = "2%", doc = "The share of the float score that may be lost."),
        "compile_flags": attr.string_list(doc = "For `kiln compile`, if there is no `model`."),
        "flags": attr.string_list(doc = "Preprocessing and decoding flags, for both commands."),
    },
)
