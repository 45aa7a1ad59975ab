exports_files(["pytest.sh"])

# Compares the kiln command with ONNX Runtime and pycocotools. Run it through tools/test_corpus.
sh_test(
    name = "corpus_test",
    size = "large",
    timeout = "eternal",
    srcs = ["pytest.sh"],
    args = ["$(rootpath corpus_test.py)"],
    data = [
        "corpus_test.py",
        "//benchmarks:scoring",
        "//cli:kiln",
    ],
    tags = [
        "corpus",
        "cpu:2",
    ],
)

VERIFY_TESTS = [
    "diagnosis_test.py",
    "metrics_test.py",
    "precision_test.py",
]

sh_test(
    name = "verify_test",
    size = "large",
    srcs = ["pytest.sh"],
    args = ["$(rootpath %s)" % test for test in VERIFY_TESTS],
    data = VERIFY_TESTS + [
        "command.py",
        "//benchmarks:scoring",
        "//cli:kiln",
    ],
    tags = [
        "corpus",
        "cpu:2",
    ],
)
