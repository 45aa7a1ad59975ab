"""Stand-ins for hb_mapper and rknn-toolkit2, which enforce each dialect's rules and compute with ONNX Runtime.

FAKE_FAULT makes the compilers misbehave: "misplace", "crash", "error", or "hang:FILE", which writes to FILE the id of
a child process that never ends. "dark" makes Rockchip's simulator read black images.
"""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper


def install(prefix: Path, rknn_version: str = "2.5.0") -> Path:
    """Makes `prefix` an environment that holds both."""
    venv.create(prefix, symlinks=True)
    (packages,) = prefix.glob("lib/python*/site-packages")
    files = {
        "fakes.pth": f"{Path(__file__).parent.absolute()}\n{sysconfig.get_path('purelib')}\n",
        "horizon_tc_ui.py": "from fake_vendors import HB_ONNXRuntime\n__version__ = '1.24.3'\n",
        "yaml.py": "from json import dumps as safe_dump\n",
        "rknn/api.py": "from fake_vendors import RKNN\n",
        f"rknn_toolkit2-{rknn_version}.dist-info/METADATA": f"Name: rknn-toolkit2\nVersion: {rknn_version}\n",
    }
    for name, text in files.items():
        (packages / name).parent.mkdir(exist_ok=True)
        (packages / name).write_text(text)
    mapper = prefix / "bin/hb_mapper"
    mapper.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -B -m fake_vendors "$@"\n')
    mapper.chmod(0o755)
    return prefix


def inject_fault() -> bool:
    """Returns whether a layer should be reported outside the NPU."""
    fault, _, path = os.environ.get("FAKE_FAULT", "").partition(":")
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "error":
        print("00:00 ERROR the fake refuses this model", flush=True)
        raise ValueError("the fake refuses this model")
    if fault == "hang":
        child = subprocess.Popen(["sleep", "3600"])
        Path(f"{path}.partial").write_text(str(child.pid))
        Path(f"{path}.partial").rename(path)
        child.wait()
    return fault == "misplace"


def check_rounding_points(model: onnx.ModelProto) -> None:
    """Both vendors need the operands of these operators rounded. A float model has no rounding at all."""
    producers = {node.output[0]: node.op_type for node in model.graph.node}
    if "QuantizeLinear" not in producers.values():
        return
    for node in model.graph.node:
        operand_count = {"Add": 2, "Conv": 2, "MatMul": 2, "Sigmoid": 1}.get(node.op_type, 0)
        for name in node.input[:operand_count]:
            fused = node.op_type == "Add" and producers.get(name) == "Conv"
            assert fused or producers.get(name) == "DequantizeLinear", f"{node.name} reads {name} unrounded"


def create_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class RKNN:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose

    def config(self, target_platform: str, mean_values: Any, std_values: Any, **options: object) -> int:
        assert target_platform == "rk3588" and isinstance(options["disable_rules"], list)
        self.normalizations = [np.reshape(pair, (2, -1, 1, 1)) for pair in zip(mean_values, std_values, strict=False)]
        return 0

    def load_onnx(self, path: str) -> int:
        self.model = onnx.load(path)
        onnx.checker.check_model(self.model, full_check=True)
        check_rounding_points(self.model)
        return 0

    def build(self, do_quantization: bool, dataset: str | None) -> int:
        assert do_quantization != any(node.op_type == "QuantizeLinear" for node in self.model.graph.node)
        if do_quantization:
            assert dataset is not None
            assert all(np.load(name).ndim == 4 for name in Path(dataset).read_text().split())
        if self.verbose:
            data_type = "FLOAT16" if inject_fault() else "INT8"
            print(
                "Network Layer Information Table\n"
                "[0] 0 InputOperator INT8 CPU \\ (1) 0/0/0 0 InputOperator:input0\n"
                "[0] 1 Conv INT8 NPU (1) (1) 1/2/1500000 3 Conv:first\n"
                f"[0] 2 ConvRelu {data_type} NPU (1) (1) 1/2/500000 3 Conv:second\n"
            )
        return 0

    def export_rknn(self, path: str) -> int:
        Path(path).write_text("fake rknn")
        return 0

    def init_runtime(self) -> int:
        self.session = create_session(self.model)
        return 0

    def inference(self, tensors: list[np.ndarray], data_format: list[str]) -> list[np.ndarray]:
        feed = {}
        for value, tensor, layout, (mean, std) in zip(
            self.model.graph.input, tensors, data_format, self.normalizations, strict=False
        ):
            planes = tensor.transpose(0, 3, 1, 2) if layout == "nhwc" else tensor
            if os.environ.get("FAKE_FAULT") == "dark":
                planes = np.zeros_like(planes)
            feed[value.name] = ((planes - mean) / std).astype(np.float32)
        return self.session.run(None, feed)

    def release(self) -> None:
        pass


def convert_load_dialect(model: onnx.ModelProto) -> None:
    """Checks the rules of `calibration_type: load`, and makes the model valid ONNX."""
    assert model.opset_import[0].version == 11
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = model.graph.node
    for index, node in enumerate(nodes):
        if node.op_type == "Resize":
            assert all(node.input), "opset 11 has no optional inputs before `sizes`"
            node.input[1:3] = [name if constants[name].size else "" for name in node.input[1:3]]
        if node.op_type != "DequantizeLinear":
            continue
        quantize = nodes[index - 1]
        assert quantize.op_type == "QuantizeLinear" and quantize.output[0] == node.input[0]
        assert not node.attribute and not quantize.attribute
        zero_points = constants[node.input[2]]
        assert np.all(zero_points == (128 if zero_points.dtype == np.uint8 else 0))
        if quantize.input[0] in constants:
            for member in (quantize, node):
                member.attribute.append(helper.make_attribute("axis", 0))
    model.opset_import[0].version = 13


def run_hb_mapper(config_path: str) -> None:
    config = json.loads(Path(config_path).read_text())
    parameters = config["model_parameters"]
    assert parameters["march"] == "bayes-e"
    model = onnx.load(parameters["onnx_model"])
    check_rounding_points(model)
    convert_load_dialect(model)
    helper.set_model_props(model, config["input_parameters"])
    directory = Path(parameters["working_dir"])
    directory.mkdir()
    print("first BPU id(0) HzSQuantizedConv 1.0 1.0 int8")
    print("second CPU -- Conv -- -- float" if inject_fault() else "second BPU id(0) HzLut 1.0 1.0 int8")
    onnx.save(model, directory / f"{parameters['output_model_file_prefix']}_quantized_model.onnx")
    (directory / f"{parameters['output_model_file_prefix']}.bin").write_text("fake bin")
    (directory / "main_subgraph_0.json").write_text(json.dumps({"summary": {"latency (us)": 1000}}))


class HB_ONNXRuntime:  # noqa: N801
    def __init__(self, model_file: str) -> None:
        model = onnx.load(model_file)
        self.inputs = {entry.key: entry.value.split(";") for entry in model.metadata_props}
        self.session = create_session(model)

    def normalize(self, name: str, tensor: np.ndarray) -> np.ndarray:
        keys = {key: values[self.inputs["input_name"].index(name)] for key, values in self.inputs.items()}
        if keys["input_type_rt"] == "featuremap":
            return tensor
        assert tensor.dtype == np.int8
        pixels = tensor + 128.0
        if keys["input_type_rt"] == "nv12":
            assert (keys["input_space_and_range"], keys["input_type_train"]) == ("regular", "rgb")
            to_rgb = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
            pixels = np.einsum("oc,nchw->nohw", to_rgb, pixels - np.reshape([0, 128, 128], (3, 1, 1)))
        mean, scale = (np.array(keys[key].split(), float).reshape(-1, 1, 1) for key in ("mean_value", "scale_value"))
        return ((pixels - mean) * scale).astype(np.float32)

    def run_direct(self, names: list[str], feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.session.run(names, {name: self.normalize(name, tensor) for name, tensor in feed.items()})


if __name__ == "__main__":
    run_hb_mapper(sys.argv[-1])
