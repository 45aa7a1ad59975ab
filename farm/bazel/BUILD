load("//examples:shapes.bzl", "shapes_set")
load(":defs.bzl", "kiln_soak_test")

shapes_set(
    name = "calib",
    count = 8,
    seed = 1,
)

shapes_set(
    name = "val",
    count = 40,
    seed = 2,
)

kiln_soak_test(
    name = "shapes_test",
    size = "small",
    calib = [":calib"],
    data = ":val/instances.json",
    duration = "1s",
    images = [":val"],
    policy = "lenient.yaml",
    source = "//examples:shapes.onnx",
)

# The gate can close: no board reaches this frame rate.
kiln_soak_test(
    name = "unreachable_rate_test",
    size = "small",
    accept = ["FAIL"],
    calib = [":calib"],
    data = ":val/instances.json",
    duration = "1s",
    flags = ["--precision=float"],
    images = [":val"],
    policy = "unreachable_rate.yaml",
    source = "//examples:shapes.onnx",
)
