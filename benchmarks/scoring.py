"""Turns any engine's output tensors into results and scores them, without Kiln's code."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.models import Floats, Model, Sample

STRIDES = (8, 16, 32)
MIN_SCORE = 0.001
MAX_CANDIDATES = 30000
MAX_DETECTIONS = 300
# Errors are measured where the float model gives at least this score; elsewhere both are near zero.
PROBE_SCORE = 0.05

Json = dict[str, Any]


def cells(side: int) -> tuple[Floats, Floats]:
    """Returns each anchor's column and row, and its stride."""
    grids = [np.indices((side // stride,) * 2)[::-1].reshape(2, -1).T for stride in STRIDES]
    strides = np.repeat(STRIDES, [len(grid) for grid in grids])
    return np.concatenate(grids).astype(np.float32), strides[:, None].astype(np.float32)


def decode(model: Model, outputs: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Returns a row for each anchor of corners and of class scores. A classifier has one row, with no corners."""
    rows = outputs[0][0]
    if not model.detects:
        return np.zeros((1, 0), np.float32), rows.reshape(1, -1)[:, model.first_class :]
    if model.head == "nanodet":
        grid, strides = cells(model.side)
        bins = np.concatenate(outputs[3:], 1).reshape(len(grid), 4, -1)
        weights = np.exp(bins - bins.max(2, keepdims=True))
        distances = weights @ np.arange(bins.shape[2], dtype=np.float32) / weights.sum(2)
        corners = np.hstack([grid + 0.5 - distances[:, :2], grid + 0.5 + distances[:, 2:]]) * strides
        return corners, np.concatenate(outputs[:3], 1)[0]
    if model.head == "yolo":
        rows = rows.T
    centres, sizes = rows[:, :2], rows[:, 2:4]
    if model.head == "yolox":
        grid, strides = cells(model.side)
        centres, sizes = (centres + grid) * strides, np.exp(sizes) * strides
    scores = rows[:, 4:] if model.head == "yolo" else rows[:, 4:5] * rows[:, 5:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), scores


def probes(model: Model, scores: Floats) -> list[int]:
    """Returns the rows at which to compare another engine with these float scores."""
    return np.flatnonzero(scores.max(1) >= PROBE_SCORE).tolist() if model.detects else [0]


def relative_error(actual: Floats, expected: Floats) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def overlap(a: Floats, b: Floats) -> Floats:
    """Returns the intersection over union of boxes given by their corners."""
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared + 1e-9)


def detect(model: Model, sample: Sample, corners: Floats, scores: Floats) -> Floats:
    """Suppresses overlaps within each class. Returns rows of x, y, width, height, score and class."""
    anchors, labels = np.nonzero(scores > MIN_SCORE)
    values = scores[anchors, labels]
    waiting = np.argsort(-values, kind="stable")[:MAX_CANDIDATES]
    kept: list[int] = []
    while len(waiting) and len(kept) < MAX_DETECTIONS:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        rivals = np.flatnonzero(labels[waiting] == labels[best])
        beaten = overlap(corners[anchors[waiting[rivals]]], corners[anchors[best]]) > model.nms_iou
        waiting = np.delete(waiting, rivals[beaten])
    points = ((corners[anchors[kept]].reshape(-1, 2, 2) - sample.offset) / sample.scale).clip(0, sample.size)
    return np.column_stack([points[:, 0], points[:, 1] - points[:, 0], values[kept], labels[kept]]).astype(np.float32)


def coco_results(labels: Json, detections: Sequence[Floats]) -> list[Json]:
    """Turns each picture's rows from `detect` into the entries of a COCO results file."""
    return [
        {"image_id": image["id"], "category_id": labels["categories"][int(label)]["id"], "bbox": box, "score": score}
        for image, rows in zip(labels["images"], detections, strict=True)
        for *box, score, label in rows.tolist()
    ]


def coco_map(labels: Json, results: list[Json]) -> tuple[float, float]:
    """Returns pycocotools' mAP50-95 and mAP50."""
    if not results:
        return 0.0, 0.0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **labels}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0]), float(evaluation.stats[1])
