"""One-operator ONNX graphs on both sides of the NPU targets' limits, to compare `kiln check` with the vendors'."""

import dataclasses
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclasses.dataclass
class Case:
    """A node that reads the input, then `operands`. None stands for the input again."""

    op_type: str
    operands: tuple[np.ndarray | None, ...] = ()
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    shape: tuple[int, ...] = (1, 8, 16, 16)


def make_floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.1, 0.2, shape).astype(np.float32)


def make_integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def make_conv(size: int, channel_count: int = 8, op_type: str = "Conv", **attributes: Any) -> Case:
    weights = make_floats(8, channel_count // attributes.get("group", 1), size, size)
    return Case(op_type, (weights,), {"kernel_shape": [size, size], **attributes}, (1, channel_count, 40, 40))


def make_resize(mode: str, rows: float, columns: float) -> Case:
    attributes = {"mode": mode}
    if mode == "nearest":
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return Case("Resize", (make_floats(0), np.array([1, 1, rows, columns], np.float32)), attributes)


def list_cases() -> dict[str, Case]:
    unary = (
        "Abs Ceil Cos Elu Erf Exp Floor GlobalAveragePool GlobalMaxPool HardSigmoid LeakyRelu Log Reciprocal Relu "
        "Round Selu Sigmoid Sign Sin Softplus Softsign Sqrt Tanh"
    )
    cases = {name.lower(): Case(name) for name in unary.split()}
    cases |= {name.lower(): Case(name, (None,)) for name in ("Add", "Mul", "MatMul")}
    cases |= {name.lower(): Case(name, (make_floats(8, 1, 1),)) for name in ("Sub", "Div", "Max", "Min")}
    pads = make_integers(0, 0, 1, 1, 0, 0, 1, 1)
    return cases | {
        "conv": make_conv(3),
        "conv_groups": make_conv(3, group=2),
        "conv_kernel_31": make_conv(31),
        "conv_kernel_33": make_conv(33),
        "conv_filter_32400": make_conv(15, 144),
        "conv_filter_34200": make_conv(15, 152),
        "conv_dilation": make_conv(3, dilations=[2, 2]),
        "conv_dilation_18": make_conv(3, dilations=[18, 18]),
        "conv_dilation_19": make_conv(3, dilations=[19, 19]),
        "conv_dilation_stride": make_conv(3, dilations=[2, 2], strides=[3, 3]),
        "deconv": make_conv(4, op_type="ConvTranspose", strides=[2, 2]),
        "deconv_kernel_14": make_conv(14, op_type="ConvTranspose", strides=[2, 2]),
        "deconv_kernel_16": make_conv(16, op_type="ConvTranspose", strides=[2, 2]),
        "max_pool": Case("MaxPool", (), {"kernel_shape": [3, 3]}),
        "max_pool_dilation": Case("MaxPool", (), {"kernel_shape": [3, 3], "dilations": [2, 2]}),
        "average_pool": Case("AveragePool", (), {"kernel_shape": [3, 3]}),
        "pad_constant": Case("Pad", (pads,)),
        "pad_reflect": Case("Pad", (pads,), {"mode": "reflect"}),
        "pad_edge": Case("Pad", (pads,), {"mode": "edge"}),
        "nearest_2": make_resize("nearest", 2, 2),
        "nearest_3": make_resize("nearest", 3, 3),
        "nearest_1_5": make_resize("nearest", 1.5, 1.5),
        "nearest_0_5": make_resize("nearest", 0.5, 0.5),
        "linear_2": make_resize("linear", 2, 2),
        "linear_1_5": make_resize("linear", 1.5, 1.5),
        "cubic_2": make_resize("cubic", 2, 2),
        "tile_channels": Case("Tile", (make_integers(1, 2, 1, 1),)),
        "tile_rows": Case("Tile", (make_integers(1, 1, 2, 1),)),
        "tile_spatial": Case("Tile", (make_integers(1, 1, 2, 2),)),
        "instance_norm": Case("InstanceNormalization", (make_floats(8), make_floats(8))),
        "softmax": Case("Softmax", (), {"axis": 3}),
        "prelu": Case("PRelu", (make_floats(8, 1, 1),)),
        "reduce_mean": Case("ReduceMean", (), {"axes": [1]}),
        "reduce_sum": Case("ReduceSum", (), {"axes": [1]}),
        "reduce_max": Case("ReduceMax", (), {"axes": [1]}),
        "pow": Case("Pow", (np.array(2, np.float32),)),
        "clip": Case("Clip", (np.array(0, np.float32), np.array(6, np.float32))),
        "concat": Case("Concat", (None,), {"axis": 1}),
        "slice": Case("Slice", (make_integers(0), make_integers(4), make_integers(1))),
        "gather": Case("Gather", (make_integers(3, 1, 2, 0),), {"axis": 1}),
        "transpose": Case("Transpose", (), {"perm": [0, 1, 3, 2]}),
        "space_to_depth": Case("SpaceToDepth", (), {"blocksize": 2}),
        "depth_to_space": Case("DepthToSpace", (), {"blocksize": 2}),
    }


def build_model(cases: dict[str, Case]) -> onnx.ModelProto:
    """Puts the cases side by side. Each is between two convolutions, since an NPU takes no lone data movement."""
    nodes, inputs = [], []
    constants: list[onnx.TensorProto] = []
    outputs: list[onnx.ValueInfoProto] = []

    def add_constant(array: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
        return constants[-1].name

    for index, (name, case) in enumerate(cases.items()):
        source, data, result = f"input{index}", f"data{index}", f"result{index}"
        inputs.append(helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, (1, 4, *case.shape[2:])))
        weights = add_constant(make_floats(case.shape[1], 4, 1, 1))
        nodes.append(helper.make_node("Conv", [source, weights], [data], f"before{index}", kernel_shape=[1, 1]))
        operands = [data if operand is None else add_constant(operand) for operand in case.operands]
        nodes.append(helper.make_node(case.op_type, [data, *operands], [result], name, **case.attributes))

    def infer_shapes() -> onnx.ModelProto:
        graph = helper.make_graph(nodes, "main", inputs, outputs, constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
        return onnx.shape_inference.infer_shapes(model)

    shapes = {value.name: value.type.tensor_type.shape.dim for value in infer_shapes().graph.value_info}
    for index in range(len(cases)):
        _, channel_count, rows, columns = (size.dim_value for size in shapes[f"result{index}"])
        operands = [f"result{index}", add_constant(make_floats(4, channel_count, 1, 1))]
        nodes.append(helper.make_node("Conv", operands, [f"output{index}"], f"after{index}", kernel_shape=[1, 1]))
        outputs.append(helper.make_tensor_value_info(f"output{index}", onnx.TensorProto.FLOAT, (1, 4, rows, columns)))
    return infer_shapes()
