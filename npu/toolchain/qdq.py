"""Reads what Kiln gives a vendor's script, with the rewrites of its ONNX (opset 13) that dialects share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Editor:
    """Indexes a model, and collects the nodes that replace its own."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = model.graph
        inferred = onnx.shape_inference.infer_shapes(model).graph
        self.shapes = {
            value.name: [size.dim_value for size in value.type.tensor_type.shape.dim]
            for value in (*inferred.input, *inferred.value_info, *inferred.output)
        }
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.graph.initializer}
        self.producers = {name: node for node in self.graph.node for name in node.output}
        self.nodes: list[onnx.NodeProto] = []

    def add_constant(self, name: str, array: np.ndarray) -> str:
        self.constants[name] = array
        return name

    def add_node(self, op_type: str, inputs: list[str], name: str, output: str = "", **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op_type, inputs, [output or f"{name}_output"], name, **attributes))
        return self.nodes[-1].output[0]

    def find_source_type(self, name: str) -> str:
        """Returns the type of the node that computes a tensor, before any rounding. A graph input has none."""
        while (node := self.producers.get(name)) and node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            name = node.input[0]
        return node.op_type if node else ""

    def commit(self) -> None:
        """Stores `nodes` and the constants that they read."""
        used = {name for node in self.nodes for name in node.input}
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in self.nodes]
        del self.graph.node[:], self.graph.initializer[:]
        self.graph.node.extend(nodes)
        self.graph.initializer.extend(
            numpy_helper.from_array(array, name) for name, array in self.constants.items() if name in used
        )


def get_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def merge_dequantize_nodes(model: onnx.ModelProto) -> None:
    """Leaves each QuantizeLinear one DequantizeLinear, directly after it, and removes the outputs' Identity nodes."""
    editor = Editor(model)
    renamed: dict[str, str] = {}
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in editor.producers:
            renamed[node.output[0]] = f"{editor.producers[node.input[0]].name}_dequantize_output"
        elif node.op_type != "Identity":
            editor.nodes.append(node)
        if node.op_type == "QuantizeLinear":
            editor.add_node("DequantizeLinear", [node.output[0], *node.input[1:]], f"{node.name}_dequantize")
    outputs = {
        renamed.get(node.input[0], node.input[0]): node.output[0]
        for node in model.graph.node
        if node.op_type == "Identity"
    }
    for node in editor.nodes:
        for names in (node.input, node.output):
            merged = [renamed.get(name, name) for name in names]
            names[:] = [outputs.get(name, name) for name in merged]
    editor.commit()


def rewrite_as_convolutions(model: onnx.ModelProto, keeps_matmul_factor: bool) -> None:
    """Rewrites a Gather of channels, and arithmetic with a constant for each channel, as 1x1 convolutions.

    Each filter has one nonzero weight, of magnitude 127, so int8 holds it exactly. With `keeps_matmul_factor`, a
    scalar factor of a MatMul's result stays a Mul.
    """
    editor = Editor(model)
    for node in model.graph.node:
        constants = [editor.constants[name] for name in node.input if name in editor.constants]
        if node.op_type not in ("Gather", "Add", "Sub", "Mul", "Div") or not constants:
            editor.nodes.append(node)
            continue
        (data,) = (name for name in node.input if name not in editor.constants)
        channel_count = editor.shapes[data][1]
        constant = constants[0].reshape(-1)
        is_factor = node.op_type == "Mul" and constant.size == 1
        if keeps_matmul_factor and is_factor and editor.find_source_type(data) == "MatMul":
            editor.nodes.append(node)
            continue
        if node.op_type == "Gather":
            weights, group_count = np.eye(channel_count)[constant], 1
        else:
            weights, group_count = np.ones((channel_count, 1)), channel_count
        if node.op_type in ("Mul", "Div"):
            weights = weights * constant[:, None] ** (1 if node.op_type == "Mul" else -1)
        bias = np.zeros(len(weights))
        if node.op_type in ("Add", "Sub"):
            bias += constant if node.op_type == "Add" else -constant
        scales = np.abs(weights).max(axis=1) / 127
        operands = {
            "levels": (127 * np.sign(weights)).astype(np.int8)[:, :, None, None],
            "scales": np.where(scales > 0, scales, 1).astype(np.float32),
            "zeros": np.zeros(len(weights), np.int8),
        }
        inputs = [editor.add_constant(f"{node.name}_{key}", array) for key, array in operands.items()]
        filters = editor.add_node("DequantizeLinear", inputs, f"{node.name}_weights", axis=0)
        offsets = editor.add_constant(f"{node.name}_bias", bias.astype(np.float32))
        editor.add_node(
            "Conv", [data, filters, offsets], node.name, node.output[0], kernel_shape=[1, 1], group=group_count
        )
    editor.commit()


def merge_global_averages(model: onnx.ModelProto) -> None:
    """Rewrites each mean over rows and the mean over columns after it as one GlobalAveragePool."""
    editor = Editor(model)
    for node in model.graph.node:
        if node.op_type != "ReduceMean":
            editor.nodes.append(node)
        elif get_attributes(node)["axes"] == [3]:
            editor.add_node("GlobalAveragePool", editor.producers[node.input[0]].input, node.name, node.output[0])
    editor.commit()


def load_export(request: dict[str, Any], keeps_matmul_factor: bool = False) -> onnx.ModelProto:
    """Returns the subgraph as Kiln exported it, after the rewrites above."""
    model = onnx.load(f"{request['stem']}_kiln.onnx")
    merge_global_averages(model)
    if not request["vendor_quantizes"]:
        rewrite_as_convolutions(model, keeps_matmul_factor)
    merge_dequantize_nodes(model)
    return model


def read_calibration(declaration: dict[str, Any]) -> Iterator[np.ndarray]:
    """Yields one input's NCHW tensor for each calibration sample: uint8 pixels for an image, and otherwise floats."""
    for sample in sorted(Path("calibration").iterdir(), key=lambda path: int(path.name)):
        tensor = np.load(sample / f"{declaration['name']}.npy")
        if image := declaration.get("image"):
            mean, std = (np.reshape(image[key], (-1, 1, 1)) for key in ("mean", "std"))
            tensor = np.rint(tensor * std + mean).clip(0, 255).astype(np.uint8)
        yield tensor
