load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__subpackages__"])

# Each directory is one vendor, named after its target. No list of them exists.

# C++ string literals: each target.textproto.
genrule(
    name = "targets_generate",
    srcs = glob(["*/target.textproto"]),
    outs = ["targets.inc"],
    cmd = """for file in $(SRCS); do printf 'R"kiln('; cat $$file; printf ')kiln",'; done >$@""",
)

cc_library(
    name = "targets",
    hdrs = ["targets.inc"],
    tags = ["generated"],
)

# A C++ initializer for each directory: its name, its *_toolchain.py and its install_command.txt.
genrule(
    name = "scripts_generate",
    srcs = glob([
        "*/*_toolchain.py",
        "*/install_command.txt",
    ]),
    outs = ["scripts.inc"],
    cmd = """for file in $(SRCS); do
      [[ $$file == *.py ]] || continue
      directory=$$(dirname $$file)
      printf '{"%s", R"kiln(%s)kiln", R"kiln(%s)kiln"},' \\
        "$$(basename $$directory)" "$$(<$$file)" "$$(<$$directory/install_command.txt)"
    done >$@""",
)

cc_library(
    name = "scripts",
    hdrs = ["scripts.inc"],
    tags = ["generated"],
)
