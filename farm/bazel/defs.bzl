"""Soaks a model with `bazel test`."""

load("//verify/bazel:script.bzl", "SET_ATTRS", "kiln_script_test", "quoted")

def _kiln_soak_test_impl(ctx):
    words = ["qualify", ctx.file.source.short_path, "--data", ctx.file.data.short_path, "--duration", ctx.attr.duration] + ctx.attr.flags
    for flag, files in [("--artifact", ctx.files.model), ("--policy", ctx.files.policy)]:
        words += [word for file in files for word in [flag, file.short_path]]
    report = '"$TEST_UNDECLARED_OUTPUTS_DIR/report"'
    copy_cases = '[[ ! -f {0}/junit.xml ]] || cp {0}/junit.xml "$XML_OUTPUT_FILE"'.format(report)
    return kiln_script_test(
        ctx,
        command = '"$kiln" %s %s -o %s' % (" ".join([quoted(word) for word in words]), "" if ctx.file.model else '--calib "$calib"', report),
        # A test that accepts another verdict would otherwise pass with failing cases.
        after = [copy_cases] if ctx.attr.accept == ["PASS"] else [],
        files = ctx.files.policy,
    )

kiln_soak_test = rule(
    doc = "Runs `kiln qualify`. Each gate is a test case, and the report is among the test's outputs.",
    implementation = _kiln_soak_test_impl,
    test = True,
    attrs = SET_ATTRS | {
        "duration": attr.string(mandatory = True, doc = "Such as 60s. Past an hour, give Bazel --test_timeout."),
        "flags": attr.string_list(doc = "Any others of `kiln qualify`, such as --fps or --farm."),
        "policy": attr.label(allow_single_file = True, doc = "By default `release` from 72 hours up, and otherwise `smoke`."),
    },
)
