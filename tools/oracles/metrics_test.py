"""Holds `kiln eval` to pycocotools on seeded labels and results."""

import json

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper
from pycocotools import mask as masks

from benchmarks.synthetic_coco import evaluate, generate
from tools.oracles.command import kiln


@pytest.mark.parametrize(
    ("kind", "images", "detections", "classes"),
    [("bbox", 100, 40, 20), ("bbox", 15, 250, 2), ("segm", 40, 25, 4), ("keypoints", 40, 30, 1)],
)
def test_every_figure_is_pycocotools(kind, images, detections, classes, tmp_path):
    labels, results = tmp_path / "labels.json", tmp_path / "results.json"
    for path, content in zip((labels, results), generate(kind, images, detections, classes), strict=True):
        path.write_text(json.dumps(content))
    expected = evaluate(labels, results, kind)
    saved = tmp_path / "saved.json"
    actual = kiln("eval", "--detections", results, "--data", labels, "--iou-type", kind, "--save-detections", saved)

    figures = [value for key, value in actual.items() if key.startswith(("map", "ar"))]
    assert 0.02 < figures[0] < 0.9
    assert figures == pytest.approx(list(expected.stats), abs=1e-12)
    by_class = expected.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    assert [row["map50_95"] for row in actual["per_class"]] == pytest.approx(list(by_class[by_class >= 0]), abs=1e-12)
    assert evaluate(labels, saved, kind).stats[0] == pytest.approx(figures[0], abs=1e-12)


@pytest.mark.parametrize(("kind", "task", "extras"), [("segm", "segment", 4), ("keypoints", "pose", 51)])
def test_a_models_outlines_are_those_that_it_draws(kind, task, extras, tmp_path):
    """A head with fixed outputs, scored on labels made from `kiln run`, gets everything right."""
    random = np.random.default_rng(1)
    head = np.zeros((1, 5 + extras, 84), np.float32)
    head[0, :5, :2] = [[16, 46], [30, 34], [24, 30], [28, 20], [0.9, 0.6]]
    head[0, 5:] = random.uniform(*((-1, 1) if kind == "segm" else (20, 44)), (extras, 84))
    outputs = [head, random.standard_normal((1, 4, 16, 16), np.float32)][: 2 if kind == "segm" else 1]
    graph = helper.make_graph(
        [helper.make_node("Identity", [f"c{i}"], [f"y{i}"]) for i in range(len(outputs))],
        "head",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, (1, 3, 64, 64))],
        [helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, None) for i in range(len(outputs))],
        [onnx.numpy_helper.from_array(values, f"c{i}") for i, values in enumerate(outputs)],
    )
    proto = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(proto, {"task": task, "stride": "32", "names": "{0: 'a'}", "kpt_shape": "[17, 3]"})
    model, picture, labels = tmp_path / "m.onnx", tmp_path / "a.png", tmp_path / "labels.json"
    onnx.save(proto, model)
    cv2.imwrite(str(picture), np.zeros((150, 200, 3), np.uint8))

    annotations = []
    for found in kiln("run", model, picture)["results"][0]["detections"]:
        entry = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 50]}
        if kind == "segm":
            left, top, width, height, runs = (found["mask"][key] for key in ("left", "top", "width", "height", "runs"))
            pixels = np.zeros((150, 200), np.uint8, order="F")
            pixels[top : top + height, left : left + width] = (
                (np.arange(len(runs)) % 2).repeat(runs).reshape(height, -1)
            )
            entry["segmentation"] = {"size": [150, 200], "counts": masks.encode(pixels)["counts"].decode()}
        else:
            entry["keypoints"] = np.ravel(found["keypoints"]).tolist()
        annotations.append(entry)

    def score():
        images = [{"id": 1, "file_name": "a.png"}]
        labels.write_text(json.dumps({"images": images, "categories": [{"id": 1}], "annotations": annotations}))
        return kiln("eval", model, "--data", labels, "--iou-type", kind)["map50_95"]

    assert len(annotations) == 2
    assert score() == 1
    annotations.pop(0)
    assert score() == 0.5
