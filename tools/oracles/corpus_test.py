"""Holds the kiln command to ONNX Runtime and pycocotools on real models."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from benchmarks import scoring
from benchmarks.models import MODELS, preprocess

CORPUS = Path(os.environ["KILN_CORPUS"])
SCRATCH = Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))
DATA = CORPUS / "coco/val/instances.json"
LABELS = json.loads(DATA.read_text())
PICTURES = [DATA.parent / "images" / image["file_name"] for image in LABELS["images"]]
CALIBRATION_PICTURES = 32

every_detector = pytest.mark.parametrize("name", ["yolo11n", "yolo11n_unsimplified", "yolov5n", "yolox_nano"])


def kiln(*arguments):
    done = subprocess.run(["cli/kiln", *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def spec(name):
    return MODELS[name.removesuffix("_unsimplified")]


def source(name):
    return CORPUS / "models" / f"{name}.onnx"


def flags(name):
    """A stock Ultralytics export must need none."""
    return [] if name.startswith("yolo11n") else spec(name).kiln_flags()


@functools.cache
def calibration():
    folder = SCRATCH / "calibration"
    folder.mkdir()
    for picture in sorted((CORPUS / "coco/calib").glob("*.jpg"))[:CALIBRATION_PICTURES]:
        shutil.copy(picture, folder)
    return folder


@functools.cache
def compiled(name, precision):
    path = SCRATCH / f"{name}-{precision}.kiln"
    calib = [] if precision == "float" else ["--calib", calibration()]
    kiln("compile", source(name), "--precision", precision, *calib, *flags(name), "-o", path)
    return path


@functools.cache
def evaluated(model):
    """Returns Kiln's figures and its detections."""
    detections = model.with_suffix(".json")
    return kiln("eval", model, "--data", DATA, "--save-detections", detections), json.loads(detections.read_text())


def run_kiln(model, tensor, *options):
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    np.save(folder / "input.npy", tensor)
    kiln("run", model, folder / "input.npy", "--save-outputs", folder / "outputs", *options)
    return np.load(folder / "outputs/0.npy")


def oracle(path):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda tensor: session.run(None, {session.get_inputs()[0].name: tensor})


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= 1e-4 * np.ptp(expected)


@every_detector
def test_float_agrees_with_onnxruntime(name):
    run = oracle(source(name))
    for picture in PICTURES[:2]:
        tensor = preprocess(spec(name), picture).tensor
        actual, expected = run_kiln(compiled(name, "float"), tensor), run(tensor)
        assert_close(actual, expected[0])
        # Beside boxes in pixels, an error in the scores could hide.
        assert np.abs(scoring.decode(spec(name), [actual])[1] - scoring.decode(spec(name), expected)[1]).max() < 1e-3


@pytest.mark.parametrize("name", ["yolo11n", "yolov5n", "yolox_nano"])
def test_eval_agrees_with_pycocotools(name):
    figures, detections = evaluated(compiled(name, "int8"))
    assert (figures["map50_95"], figures["map50"]) == pytest.approx(scoring.coco_map(LABELS, detections), abs=1e-4)


@every_detector
def test_int8_keeps_float_accuracy(name):
    # Both exports of YOLO11n are one float network.
    exact = evaluated(compiled(name.removesuffix("_unsimplified"), "float"))[0]["map50_95"]
    rounded = evaluated(compiled(name, "int8"))[0]["map50_95"]
    assert exact > 0.25
    assert rounded >= 0.96 * exact


@every_detector
def test_simd_gives_the_reference_bytes(name):
    model, tensor = compiled(name, "int8"), preprocess(spec(name), PICTURES[0]).tensor
    expected = run_kiln(model, tensor, "--isa", "reference").tobytes()
    for threads in (1, 3):
        assert run_kiln(model, tensor, "--threads", threads).tobytes() == expected


@pytest.mark.parametrize("name", ["yolo11n", "yolox_nano"])
def test_onnxruntime_runs_the_export_to_the_same_map(name, tmp_path):
    kiln("export", compiled(name, "int8"), "-o", tmp_path / "qdq.onnx")
    onnx.checker.check_model(tmp_path / "qdq.onnx", full_check=True)
    model, run = spec(name), oracle(tmp_path / "qdq.onnx")
    samples = (preprocess(model, picture) for picture in PICTURES)
    detections = [scoring.detect(model, sample, *scoring.decode(model, run(sample.tensor))) for sample in samples]
    found = scoring.coco_map(LABELS, scoring.coco_results(LABELS, detections))[0]
    assert found == pytest.approx(evaluated(compiled(name, "int8"))[0]["map50_95"], abs=0.003)


@every_detector
def test_a_float_export_is_the_source_model(name, tmp_path):
    kiln("export", compiled(name, "float"), "-o", tmp_path / "float.onnx")
    tensor = preprocess(spec(name), PICTURES[0]).tensor
    assert_close(oracle(tmp_path / "float.onnx")(tensor)[0], oracle(source(name))(tensor)[0])


@pytest.mark.parametrize("name", sorted(path.stem for path in (CORPUS / "models").glob("*.onnx")))
def test_every_model_agrees_with_onnxruntime(name, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(source(name), options, providers=["CPUExecutionProvider"])
    (given,) = session.get_inputs()
    shape = [1, *(size if isinstance(size, int) else 320 for size in given.shape[1:])]
    planar = shape[1] <= 3
    picture = cv2.putText(cv2.imread(str(PICTURES[3])), "Some text", (20, 100), 0, 3, (255, 255, 255), 5)
    pixels = cv2.resize(picture, shape[:1:-1] if planar else shape[2:0:-1])[None] / np.float32(255)
    tensor = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)[:, : shape[1]] if planar else pixels)
    np.save(tmp_path / "x.npy", tensor)
    kiln(
        "run", source(name), tmp_path / "x.npy", "--save-outputs", tmp_path, "--input-shape", "x".join(map(str, shape))
    )
    for number, expected in enumerate(session.run(None, {given.name: tensor})):
        actual = np.load(tmp_path / f"{number}.npy")
        if name.endswith("_qdq"):
            # A sum that lies on a tie may round either way, and the later layers carry that on.
            assert np.abs(actual - expected).mean() <= 0.01 * np.ptp(expected)
        else:
            assert_close(actual, expected)


@pytest.mark.parametrize(
    ("shape", "channels", "kernel"),
    [((1, 3, 639, 639), (13, 7, 5), 3), ((1, 4096, 1, 1), (4096,) * 8, 1)],
    ids=["odd sizes", "500 MB"],
)
def test_size_is_never_the_users_problem(shape, channels, kernel, tmp_path):
    random = np.random.default_rng(1)
    weights = [
        random.standard_normal((outputs, inputs, kernel, kernel), np.float32) / np.float32(kernel * inputs**0.5)
        for inputs, outputs in zip((shape[1], *channels), channels, strict=False)
    ]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(len(weights))],
        "chain",
        [onnx.helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_tensor_value_info(f"x{len(weights)}", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(values, f"w{i}") for i, values in enumerate(weights)],
    )
    path = tmp_path / "chain.onnx"
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)
    tensor = random.standard_normal(shape, np.float32)
    assert_close(run_kiln(path, tensor), oracle(path)(tensor)[0])
    path.unlink()
