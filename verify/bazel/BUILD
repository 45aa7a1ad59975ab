load("//examples:shapes.bzl", "shapes_set")
load(":defs.bzl", "kiln_accuracy_test")

shapes_set(
    name = "calib",
    count = 16,
    seed = 1,
)

shapes_set(
    name = "val",
    count = 40,
    seed = 2,
)

kiln_accuracy_test(
    name = "shapes_test",
    size = "small",
    budget = "10%",
    calib = [":calib"],
    data = ":val/instances.json",
    images = [":val"],
    source = "//examples:shapes.onnx",
)

# The gate can close: this model is compiled for the wrong input.
kiln_accuracy_test(
    name = "wrong_std_test",
    size = "small",
    accept = ["FAIL"],
    args = ["--quick"],
    calib = [":calib"],
    compile_flags = [
        "--precision=float",
        "--std=1",
    ],
    data = ":val/instances.json",
    images = [":val"],
    source = "//examples:shapes.onnx",
)
