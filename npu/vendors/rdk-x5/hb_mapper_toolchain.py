"""Drives D-Robotics' hb_mapper. npu/toolchain/driver.py describes the interface."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import qdq

# A row of the table of nodes: the name, where it runs, its subgraph and its type.
NODE_ROW = re.compile(r"^(.+?) +(BPU|CPU) +(?:id\(\d+\)|--) +(\w+)", re.MULTILINE)


def get_version() -> str:
    import horizon_tc_ui

    return horizon_tc_ui.__version__


def lower_to_opset_11(model: onnx.ModelProto) -> None:
    """Also writes weights as `calibration_type: load` reads them: floats, then Q and DQ with no `axis`."""
    editor = qdq.Editor(model)
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in editor.constants:
            levels, scales, _ = (editor.constants[name] for name in node.input)
            scales = np.broadcast_to(scales, len(levels)).copy()
            weights = editor.add_constant(f"{node.name}_weights", levels * scales.reshape(-1, 1, 1, 1))
            parameters = [
                editor.add_constant(f"{node.name}_scales", scales),
                editor.add_constant(f"{node.name}_zeros", np.zeros(len(levels), np.int8)),
            ]
            rounded = editor.add_node("QuantizeLinear", [weights, *parameters], f"{node.name}_quantize")
            editor.add_node("DequantizeLinear", [rounded, *parameters], node.name, node.output[0])
            continue
        if node.op_type == "Resize":
            empty = editor.add_constant("empty", np.zeros(0, np.float32))
            node.input[:] = [name or empty for name in node.input]
        editor.nodes.append(node)
    editor.commit()
    model.opset_import[0].version = 11


def describe_input(declaration: dict[str, Any]) -> dict[str, str]:
    keys = {"input_name": declaration["name"], "input_layout_train": "NCHW"}
    image = declaration.get("image")
    if not image:
        return keys | {
            "input_type_train": "featuremap",
            "input_type_rt": "featuremap",
            "input_layout_rt": "NCHW",
            "input_space_and_range": "regular",
            "norm_type": "no_preprocess",
            "mean_value": "",
            "scale_value": "",
        }
    color = "gray" if len(image["mean"]) == 1 else "bgr" if image["bgr"] else "rgb"
    return keys | {
        "input_type_train": color,
        "input_type_rt": "nv12" if image["encoding"].startswith("NV12") else color,
        "input_layout_rt": "NHWC",
        "input_space_and_range": "bt601_video" if image["encoding"] == "NV12_LIMITED_RANGE" else "regular",
        "norm_type": "data_mean_and_scale",
        "mean_value": " ".join(map(str, image["mean"])),
        "scale_value": " ".join(str(1 / std) for std in image["std"]),
    }


def write_calibration(inputs: list[dict[str, Any]]) -> dict[str, str]:
    """Returns the calibration_parameters of hb_mapper's default PTQ."""
    for declaration in inputs:
        directory = Path(declaration["name"])
        directory.mkdir()
        for sample, tensor in enumerate(qdq.read_calibration(declaration)):
            tensor.astype(np.float32).tofile(directory / f"{sample:06}.bin")
    return {
        "calibration_type": "default",
        "cal_data_dir": ";".join(declaration["name"] for declaration in inputs),
        "cal_data_type": ";".join("float32" for _ in inputs),
    }


def build_config(request: dict[str, Any]) -> dict[str, Any]:
    inputs = [describe_input(declaration) for declaration in request["inputs"]]
    return {
        "model_parameters": {
            "onnx_model": f"{request['stem']}.onnx",
            "march": request["chip"],
            "working_dir": "output",
            "output_model_file_prefix": request["stem"],
        },
        "input_parameters": {
            key: ";".join(entry[key] for entry in inputs) for key in inputs[0] if any(entry[key] for entry in inputs)
        },
        "calibration_parameters": (
            write_calibration(request["inputs"]) if request["vendor_quantizes"] else {"calibration_type": "load"}
        ),
        "compiler_parameters": {"compile_mode": "latency", "optimize_level": f"O{request['optimization_level']}"},
    }


def run_hb_mapper(stem: str) -> str:
    """Returns its output, which also goes to the log as it comes."""
    command = ["hb_mapper", "makertbin", "--model-type", "onnx", "--config", f"{stem}.yaml"]
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as process:
        assert process.stdout is not None
        for line in process.stdout:
            # ONNX Runtime prints this once for every scale.
            if "CleanUnusedInitializers" not in line:
                lines.append(re.sub(r"\x1b\[[0-9;]*m", "", line))
                print(lines[-1], end="", flush=True)
    output = "".join(lines)
    if process.returncode != 0 or not Path(f"output/{stem}.bin").exists():
        errors = re.findall(r" ERROR (.+)", output)
        raise RuntimeError(errors[0] if errors else f"makertbin exited with status {process.returncode}")
    return output


def compile_subgraph(request: dict[str, Any]) -> dict[str, Any]:
    import yaml

    stem = request["stem"]
    model = qdq.load_export(request)
    lower_to_opset_11(model)
    onnx.save(model, f"{stem}.onnx")
    Path(f"{stem}.yaml").write_text(yaml.safe_dump(build_config(request)))
    rows = NODE_ROW.findall(run_hb_mapper(stem))
    reports = [json.loads(path.read_text()) for path in Path("output").glob("*_subgraph_*.json")]
    if not rows or not reports:
        raise RuntimeError("makertbin reported no placement or no latency")
    for name in (f"{stem}.bin", f"{stem}_quantized_model.onnx"):
        shutil.move(f"output/{name}", name)
    return {
        "model": f"{stem}.bin",
        "files": [f"{stem}.onnx", f"{stem}.yaml", f"{stem}_quantized_model.onnx"],
        "misplaced_layers": [f"{name} ({kind} on the CPU)" for name, device, kind in rows if device == "CPU"],
        "seconds": sum(report["summary"]["latency (us)"] for report in reports) / 1e6,
    }


def expand_nv12(frame: np.ndarray) -> np.ndarray:
    """Returns N x H x W x 3 YUV, with each chroma sample repeated as the BPU repeats it."""
    count, width = frame.shape[0], frame.shape[2]
    height = frame.shape[1] * 2 // 3
    chroma = frame[:, height:].reshape(count, height // 2, width // 2, 2).repeat(2, axis=1).repeat(2, axis=2)
    return np.concatenate([frame[:, :height, :, None], chroma], axis=3)


def load_simulator(request: dict[str, Any]) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
    from horizon_tc_ui import HB_ONNXRuntime

    path = f"{request['stem']}_quantized_model.onnx"
    session = HB_ONNXRuntime(model_file=path)
    shapes = {
        value.name: tuple(size.dim_value for size in value.type.tensor_type.shape.dim)
        for value in onnx.load(path, load_external_data=False).graph.input
    }

    def convert_input(declaration: dict[str, Any], tensor: np.ndarray) -> np.ndarray:
        if "image" not in declaration:
            return tensor
        pixels = expand_nv12(tensor) if declaration["image"]["encoding"].startswith("NV12") else tensor
        if pixels.shape != shapes[declaration["name"]]:
            pixels = pixels.transpose(0, 3, 1, 2)
        return np.ascontiguousarray(pixels ^ 128).view(np.int8)

    def simulate(tensors: list[np.ndarray]) -> list[np.ndarray]:
        feed = {
            entry["name"]: convert_input(entry, tensor)
            for entry, tensor in zip(request["inputs"], tensors, strict=False)
        }
        return session.run_direct(request["outputs"], feed)

    return simulate
