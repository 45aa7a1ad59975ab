"""Runs clang-tidy on each translation unit as a build action, so that its result is cached. See tools/lint."""

load(":cc.bzl", "UnityInfo")

def _get_translation_units(ctx):
    """Returns the file to check for each translation unit of a rule, and every source that they read."""
    units, sources = [], []
    for src in ctx.rule.attr.srcs:
        if UnityInfo not in src:
            units += [file for file in src.files.to_list() if file.extension == "cc" and file.is_source]
            sources += src.files.to_list()
            continue

        # clang-tidy ignores #line, so findings in the compiler's unit would not name the source.
        unit = ctx.actions.declare_file("_tidy/%s.cc" % src.label.name)
        ctx.actions.write(unit, "".join(['#include "%s"\n' % file.path for file in src[UnityInfo].sources]))
        units.append(unit)
        sources += src[UnityInfo].sources
    return units, units + sources

def _clang_tidy_impl(target, ctx):
    attr = ctx.rule.attr
    if not ctx.rule.kind.startswith("cc_") or "generated" in attr.tags:
        return []
    contexts = [dep[CcInfo].compilation_context for dep in getattr(attr, "implementation_deps", [])]
    context = cc_common.merge_compilation_contexts(compilation_contexts = [target[CcInfo].compilation_context] + contexts)

    # The archiver is PREFIX/bin/TRIPLE-ar, and every prefix lies beside the host's.
    toolchain = ctx.toolchains["@bazel_tools//tools/cpp:toolchain_type"]
    prefix, _, archiver = getattr(toolchain, "cc", toolchain).ar_executable.rpartition("/bin/")
    triple = archiver.removesuffix("-ar")

    # Warnings are the compiler's job.
    common_flags = "--target={1} --gcc-toolchain={0} --sysroot={0}/{1}/sysroot".format(prefix, triple)
    common_flags += " -std=c++23 -DNDEBUG -w"

    # The precompiled header saves two fifths of the time. It has GoogleTest only when not optimizing, and it cannot
    # serve a target with an instruction set of its own.
    has_machine_flags = any([flag.startswith("-m") for flag in attr.copts])
    header = "" if has_machine_flags else ctx.file._precompiled.path
    if ctx.rule.kind != "cc_test":
        common_flags += " -O1"

    flags = ctx.actions.args()
    flags.add_all(context.defines.to_list() + attr.local_defines, format_each = "-D%s")
    flags.add_all(context.system_includes, before_each = "-isystem")

    # clang-tidy skips system headers, where it would only filter out its findings in other generated code.
    for directory in context.quote_includes.to_list():
        flags.add("-isystem" if directory == ctx.bin_dir.path else "-iquote", directory)
    flags.add_all(context.includes, format_each = "-I%s")

    # Clang refuses many of GCC's tuning flags, and none changes what the code means.
    flags.add_all([flag for flag in attr.copts if not flag.startswith(("-f", "-O", "--param"))])

    stamps = []
    units, sources = _get_translation_units(ctx)
    for source in units:
        stamp = ctx.actions.declare_file("_tidy/%s/%s.ok" % (target.label.name, source.short_path))
        ctx.actions.run(
            arguments = [stamp.path, prefix + "/../prefix", source.path, header, common_flags, flags],
            executable = ctx.file._script,
            execution_requirements = {"no-sandbox": "1"},
            inputs = depset(sources + [ctx.file._config, ctx.file._precompiled], transitive = [context.headers]),
            mnemonic = "ClangTidy",
            outputs = [stamp],
            progress_message = "Linting " + source.short_path,
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_precompiled": attr.label(default = "//third_party:precompiled.h", allow_single_file = True),
        "_script": attr.label(default = "//tools:clang_tidy.sh", allow_single_file = True),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
