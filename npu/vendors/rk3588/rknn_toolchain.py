"""Drives Rockchip's rknn-toolkit2. npu/toolchain/driver.py describes the interface."""

import importlib.metadata
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import qdq

# A row of the table of layers: the operator, its data type, where it runs, its total cycles and its name.
LAYER_ROW = re.compile(r"\] \d+ +(\w+) +([A-Z]+\d+) +(NPU|CPU|GPU) .*? \d+/\d+/(\d+) .*?\w+:(.*?) *$", re.MULTILINE)
# The NPU's highest clock rate, at which the cycles become seconds.
CYCLES_PER_SECOND = 1e9
DISABLED_RULES = [
    # It makes tensors that have no scale, so their layers would run in float16.
    "fuse_concat_conv",
    # The compiler crashes on a fused attention block whose scales it did not choose.
    "fuse_exmatmul_add_mul_exsoftmax13_exmatmul_to_sdpa",
]


def get_version() -> str:
    return importlib.metadata.version("rknn-toolkit2")


def build_config(request: dict[str, Any], model: onnx.ModelProto) -> dict[str, Any]:
    """Returns the arguments of RKNN.config."""
    means, deviations = [], []
    for declaration, value in zip(request["inputs"], model.graph.input, strict=False):
        channel_count = value.type.tensor_type.shape.dim[1].dim_value
        image = declaration.get("image", {"mean": [0] * channel_count, "std": [1] * channel_count})
        means.append(image["mean"])
        deviations.append(image["std"])
    return {
        "target_platform": request["chip"],
        "mean_values": means,
        "std_values": deviations,
        "optimization_level": request["optimization_level"],
        "disable_rules": [] if request["vendor_quantizes"] else DISABLED_RULES,
    }


def write_dataset(archive_name: str, inputs: list[dict[str, Any]]) -> str:
    """Unpacks the archive as the dataset of Rockchip's PTQ, and returns the name of its list."""
    columns = []
    with np.load(archive_name) as archive:
        for index, declaration in enumerate(inputs):
            samples = archive[declaration["name"]]
            columns.append([f"input{index}_{sample}.npy" for sample in range(len(samples))])
            for name, tensor in zip(columns[-1], samples, strict=False):
                np.save(name, tensor)
    Path("dataset.txt").write_text("".join(" ".join(row) + "\n" for row in zip(*columns, strict=False)))
    return "dataset.txt"


def check_result(step: str, result: int) -> None:
    if result != 0:
        raise RuntimeError(f"RKNN.{step} returned {result}")


def build_model(request: dict[str, Any], verbose: bool = False) -> Any:
    """Returns the RKNN object of STEM.onnx and STEM.json. If there is a STEM.npz, Rockchip's PTQ quantizes it."""
    from rknn.api import RKNN

    stem = request["stem"]
    config = json.loads(Path(f"{stem}.json").read_text())
    keys = ("target_platform", "mean_values", "std_values", "optimization_level", "disable_rules")
    rknn = RKNN(verbose=verbose)
    check_result("config", rknn.config(**{key: config[key] for key in keys}))
    check_result("load_onnx", rknn.load_onnx(f"{stem}.onnx"))
    dataset = write_dataset(f"{stem}.npz", request["inputs"]) if Path(f"{stem}.npz").exists() else None
    check_result("build", rknn.build(do_quantization=dataset is not None, dataset=dataset))
    return rknn


def compile_subgraph(request: dict[str, Any]) -> dict[str, Any]:
    stem = request["stem"]
    # As a convolution, the factor would move attention's Softmax to the CPU.
    model = qdq.load_export(request, keeps_matmul_factor=True)
    onnx.save(model, f"{stem}.onnx")
    Path(f"{stem}.json").write_text(json.dumps(build_config(request, model), indent=2))
    files = [f"{stem}.onnx", f"{stem}.json"]
    if request["vendor_quantizes"]:
        # The simulator cannot load a .rknn file, so it needs these to quantize again.
        samples: dict[str, Any] = {
            entry["name"]: np.stack(list(qdq.read_calibration(entry))) for entry in request["inputs"]
        }
        np.savez_compressed(f"{stem}.npz", **samples)
        files.append(f"{stem}.npz")
    rknn = build_model(request, verbose=True)
    check_result("export_rknn", rknn.export_rknn(f"{stem}.rknn"))
    rknn.release()
    table = request["read_log"]().rpartition("Network Layer Information Table")[2]
    rows = LAYER_ROW.findall(table.partition("Feature Tensor Information Table")[0])
    layers = [row for row in rows if row[0] not in ("InputOperator", "OutputOperator")]
    if not layers:
        raise RuntimeError("the build's log has no table of layers")
    cycles = sum(int(row[3]) for row in layers)
    return {
        "model": f"{stem}.rknn",
        "files": files,
        "misplaced_layers": [
            f"{name} ({kind} in {data_type.lower()} on the {device})"
            for kind, data_type, device, _, name in layers
            if (data_type, device) != ("INT8", "NPU")
        ],
        "cycles": cycles,
        "seconds": cycles / CYCLES_PER_SECOND,
    }


def load_simulator(request: dict[str, Any]) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
    rknn = build_model(request)
    check_result("init_runtime", rknn.init_runtime())
    layouts = ["nhwc" if "image" in declaration else "nchw" for declaration in request["inputs"]]
    return lambda tensors: rknn.inference(tensors, data_format=layouts)
