"""A small float model with every operator that Kiln delegates, attention, and a head."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

IMAGE_SIZE = 32


class ModelBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, op_type: str, *operands: object, **attributes: Any) -> str:
        """An operand that is not a tensor's name becomes a constant."""
        inputs = []
        for operand in operands:
            if not isinstance(operand, str):
                array = np.asarray(operand)
                array = array.astype(np.float32) if array.dtype.kind == "f" else array
                self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
                operand = self.constants[-1].name
            inputs.append(operand)
        name = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def add_conv(self, data: str, input_count: int, output_count: int, size: int = 1, group: int = 1) -> str:
        shape = (output_count, input_count // group, size, size)
        weights = self.random.normal(0, 1.3 / np.sqrt(np.prod(shape[1:])), shape)
        bias = self.random.normal(0, 0.2, output_count)
        return self.add("Conv", data, weights, bias, kernel_shape=[size, size], pads=[size // 2] * 4, group=group)

    def add_attention(self, data: str) -> str:
        """Over 32 channels of 8 x 8, as in YOLO11."""
        heads = self.add("Reshape", self.add_conv(data, 32, 64), [1, 2, 32, 64])
        query, key, value = (self.add("Slice", heads, [a], [b], [2]) for a, b in ((0, 8), (8, 16), (16, 32)))
        scores = self.add("Mul", self.add("MatMul", self.add("Transpose", query, perm=[0, 1, 3, 2]), key), 0.1)
        weights = self.add("Transpose", self.add("Softmax", scores, axis=3), perm=[0, 1, 3, 2])
        return self.add("Add", data, self.add("Reshape", self.add("MatMul", value, weights), [1, 32, 8, 8]))


def build_mixed_model(channels_last: bool = False) -> onnx.ModelProto:
    """Takes an RGB image divided by 255, and returns 1 x 8 x 256 sigmoids and 1 x 4 x 16 x 16 sums."""
    model = ModelBuilder()
    add, add_conv = model.add, model.add_conv
    x = add_conv(add("Transpose", "image", perm=[0, 3, 1, 2]) if channels_last else "image", 3, 32, 3)
    x = add("MaxPool", add("Mul", x, add("Sigmoid", x)), kernel_shape=[2, 2], strides=[2, 2])
    skip = add("Relu", add("Add", x, add("LeakyRelu", add_conv(x, 32, 32, 3, 32), alpha=0.1)))
    x = add("Clip", add_conv(add("Gather", skip, model.random.permutation(32), axis=1), 32, 32, 3), 0.0, 6.0)
    x = add("Resize", x, "", "", [1, 32, 8, 8], mode="linear")
    x = add("Mul", x, add("HardSigmoid", add_conv(add("GlobalAveragePool", x), 32, 32), alpha=1 / 6, beta=0.5))
    x = add("Add", add("Mul", x, model.random.uniform(0.5, 1, (1, 32, 1, 1))), 0.1)
    x = add("Tanh", add_conv(add("HardSwish", add_conv(x, 32, 32)), 32, 32))
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    x = add("Resize", model.add_attention(x), "", [1.0, 1.0, 2.0, 2.0], **nearest)
    x = add("Relu", add_conv(add("Concat", x, skip, axis=1), 64, 32, 3))
    outputs = {
        add("Sigmoid", add("Reshape", add_conv(x, 32, 8), [1, 8, 256])): [1, 8, 256],
        add_conv(x, 32, 4): [1, 4, 16, 16],
    }
    shape = [1, IMAGE_SIZE, IMAGE_SIZE, 3] if channels_last else [1, 3, IMAGE_SIZE, IMAGE_SIZE]
    graph = helper.make_graph(
        model.nodes,
        "main",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, size) for name, size in outputs.items()],
        model.constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=7)
