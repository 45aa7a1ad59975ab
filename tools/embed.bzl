"""Builds a text file into a program."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def embed_text(name, src):
    """Makes `src`.inc, which holds the file as one C++ string literal.

    Args:
      name: The C++ library that offers it.
      src: The text file.
    """
    native.genrule(
        name = name + "_generate",
        srcs = [src],
        outs = [src + ".inc"],
        cmd = """(printf 'R"kiln('; cat $<; printf ')kiln"') >$@""",
    )
    cc_library(name = name, textual_hdrs = [src + ".inc"], tags = ["generated"])
