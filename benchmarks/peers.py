"""ONNX Runtime, OpenVINO, NNCF and ncnn, each set up as well as we know how."""

import logging
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import ncnn
import nncf
import numpy as np
import onnx
import onnxruntime
import openvino
from onnxruntime import quantization

from benchmarks.models import Floats

Engine = Callable[[Floats], list[Floats]]

onnxruntime.disable_telemetry_events()
nncf.set_log_level(logging.ERROR)


class UnsupportedError(Exception):
    """A peer cannot run a model."""


def onnxruntime_engine(model: Path | bytes, threads: int, exact: bool = False) -> Engine:
    """With `exact`, a quantized model is computed as written, not by integer kernels that may saturate."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if exact:
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda tensor: session.run(None, {name: tensor})


def openvino_engine(path: Path, threads: int) -> Engine:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_HYPER_THREADING": True,
        # Pinning would outlast OpenVINO's turn and bind the engines timed after it.
        "ENABLE_CPU_PINNING": False,
    }
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape([1, *(size.get_length() for size in list(model.input().partial_shape)[1:])])
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda tensor: list(request.infer(tensor, share_inputs=True, share_outputs=True).values())


def ncnn_engine(path: Path, threads: int) -> Engine:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    if net.load_param(str(path)) != 0 or net.load_model(str(path.with_suffix(".bin"))) != 0:
        raise UnsupportedError(f"ncnn cannot load {path}")

    def run(tensor: Floats) -> list[Floats]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(tensor[0]))
            return [np.array(extractor.extract(name)[1])[None] for name in sorted(net.output_names())]

    return run


def prepare(source: Path) -> onnx.ModelProto:
    """Gives a model the opset that scales per channel need, a name for every node, and constant weights."""
    model = onnx.load(source)
    if next(entry.version for entry in model.opset_import if not entry.domain) < 13:
        model = onnx.version_converter.convert_version(model, 13)
    model.ir_version = max(model.ir_version, 7)
    # Weights that are also listed as inputs could be overridden, so ONNX Runtime would not optimize around them.
    weights = {tensor.name for tensor in model.graph.initializer}
    for value in [value for value in model.graph.input if value.name in weights]:
        model.graph.input.remove(value)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    for position, node in enumerate(model.graph.node):
        node.name = node.name or f"node_{position}"
    return model


def head(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Returns the nodes after the last learned layers, which an expert would leave in float."""
    # A convolution with one output takes the expectation over a box side's bins; it is not learned.
    learned = {tensor.name for tensor in model.graph.initializer if tensor.dims and tensor.dims[0] > 1}
    feeds_layer: set[str] = set()
    nodes = []
    for node in reversed(model.graph.node):
        if feeds_layer.intersection(node.output) or (node.op_type in ("Conv", "Gemm") and node.input[1] in learned):
            feeds_layer.update(node.input)
        else:
            nodes.append(node)
    return nodes


def quantize_with_onnxruntime(source: Path, tensors: Sequence[Floats], path: Path) -> None:
    model = prepare(source)
    feeds = ({model.graph.input[0].name: tensor} for tensor in tensors)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Floats] | None:
            return next(feeds, None)

    quantization.quantize_static(
        model,
        path,
        Reader(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=[node.name for node in head(model)],
    )


def quantize_with_nncf(source: Path, tensors: Sequence[Floats], path: Path) -> None:
    """Writes ONNX or, if `path` ends in .xml, a model for OpenVINO."""
    model = prepare(source)
    for_openvino = path.suffix == ".xml"
    # OpenVINO names some operations after their outputs.
    ignored = [name for node in head(model) for name in (node.name, *node.output)]
    quantized = nncf.quantize(
        openvino.Core().read_model(model.SerializeToString()) if for_openvino else model,
        nncf.Dataset([{model.graph.input[0].name: tensor} for tensor in tensors]),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(tensors),
        ignored_scope=nncf.IgnoredScope(names=ignored, validate=False),
        # Without VNNI, OpenVINO's kernels saturate on full 8-bit weights. Seven bits run as fast.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE if for_openvino else None
        ),
    )
    if for_openvino:
        openvino.save_model(quantized, path, compress_to_fp16=False)
    else:
        onnx.save(quantized, path)


def convert_for_ncnn(source: Path, tensors: Sequence[Floats], path: Path) -> None:
    """Stays in float, because ncnn's package has no quantizer."""
    onnx.save(prepare(source), path.with_name("pnnx.onnx"))
    shape = ",".join(map(str, tensors[0].shape))
    files = [f"ncnnparam={path.name}", f"ncnnbin={path.stem}.bin"]
    command = [str(Path(sys.executable).with_name("pnnx")), "pnnx.onnx", f"inputshape=[{shape}]", "fp16=0", *files]
    subprocess.run(command, cwd=path.parent, capture_output=True, check=False)
    if not path.exists():
        raise UnsupportedError(f"pnnx cannot convert {source}")


# For each peer that needs a file of its own: the file's name, and what writes it.
RECIPES: dict[str, tuple[str, Callable[[Path, Sequence[Floats], Path], None]]] = {
    "ONNX Runtime float": ("float.onnx", lambda source, _, path: onnx.save(prepare(source), path)),
    "ONNX Runtime int8": ("onnxruntime.onnx", quantize_with_onnxruntime),
    "OpenVINO int8": ("openvino.xml", quantize_with_nncf),
    "ncnn float": ("ncnn.param", convert_for_ncnn),
}
NAMES = sorted([*RECIPES, "OpenVINO float"])


def start(name: str, path: Path, threads: int) -> Engine:
    if name.startswith("ncnn"):
        return ncnn_engine(path, threads)
    return (openvino_engine if name.startswith("OpenVINO") else onnxruntime_engine)(path, threads)
