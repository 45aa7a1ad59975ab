exports_files([
    ".clang-tidy",
    "docs/operators.md",
])
