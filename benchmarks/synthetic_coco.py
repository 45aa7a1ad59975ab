"""Seeded COCO labels and results of any size, and pycocotools' figures for them."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

Json = dict[str, Any]
WIDTH, HEIGHT = 640, 480


class Generator:
    """Makes objects like COCO's, with crowds, and with scores and overlaps that tie."""

    def __init__(self, kind: str, classes: int, seed: int) -> None:
        self.kind = kind
        self.categories = [3 * k + 1 for k in range(classes)]
        self.random = np.random.default_rng(seed)

    def box(self) -> list[float]:
        size = np.minimum(np.exp(self.random.uniform(2, 5.8, 2)), (WIDTH, HEIGHT))
        box = np.concatenate([self.random.uniform(0, 1, 2) * ((WIDTH, HEIGHT) - size), size])
        return (np.ceil(box / 8) * 8 if self.random.random() < 0.3 else box.round(2)).tolist()

    def category(self) -> int:
        return self.categories[int(len(self.categories) * self.random.random() ** 3)]

    def polygon(self, box: list[float]) -> list[float]:
        """A star that may reach out of the picture."""
        angles = np.sort(self.random.uniform(0, 2 * np.pi, self.random.integers(3, 40)))
        reach = self.random.uniform(0.45, 0.6, (len(angles), 1)) * box[2:]
        points = np.add(box[:2], np.divide(box[2:], 2)) + reach * np.column_stack([np.cos(angles), np.sin(angles)])
        return points.round(2).ravel().tolist()

    def annotation(self, image: int) -> Json:
        box = self.box()
        entry: Json = {"image_id": image, "category_id": self.category(), "bbox": box}
        entry["area"] = box[2] * box[3] * (1 if self.random.random() < 0.3 else 0.6)
        entry["iscrowd"] = int(self.random.random() < 0.05)
        entry["segmentation"] = [self.polygon(box) for _ in range(self.random.integers(1, 3))]
        if self.kind == "keypoints":
            seen = self.random.integers(0, 3, (17, 1)) * (self.random.random() < 0.8)
            points = (box[:2] + self.random.uniform(0, 1, (17, 2)) * box[2:]).round() * (seen > 0)
            entry |= {"keypoints": np.hstack([points, seen]).ravel().tolist(), "num_keypoints": int((seen > 0).sum())}
        return entry

    def result(self, image: int, truth: Json | None) -> Json:
        noise = 0.15 * self.random.random()
        score = self.random.random() ** (1 if truth else 6)
        truth = truth or {"category_id": self.category(), "bbox": self.box()}
        size = np.array(truth["bbox"][2:])
        box = truth["bbox"] + np.tile(size, 2) * self.random.normal(0, noise, 4) * (self.random.random() < 0.9)
        entry = {"image_id": image, "category_id": truth["category_id"], "score": round(score, 2 if score > 0.1 else 9)}
        if self.kind == "bbox":
            return entry | {"bbox": box.astype(np.float32).tolist()}
        if self.kind == "segm":
            shapes = truth.get("segmentation") or [self.polygon(truth["bbox"])]
            moved = [(np.reshape(shape, (-1, 2)) + box[:2] - truth["bbox"][:2]).ravel().tolist() for shape in shapes]
            mask = masks.merge(masks.frPyObjects(moved, HEIGHT, WIDTH))
            return entry | {"segmentation": mask | {"counts": mask["counts"].decode()}}
        points = np.reshape(truth.get("keypoints") or [*box[:2], 1] * 17, (17, 3))
        points[:, :2] += size * self.random.normal(0, noise / 2, (17, 2))
        return entry | {"keypoints": points.ravel().tolist()}


def as_runs(polygons: list[list[float]]) -> Json:
    """The uncompressed form in which COCO gives crowds."""
    pixels = masks.decode(masks.merge(masks.frPyObjects(polygons, HEIGHT, WIDTH))).ravel(order="F")
    edges = np.flatnonzero(np.diff(pixels, prepend=0))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff(edges, prepend=0, append=pixels.size).tolist()}


def generate(kind: str, images: int, detections: int, classes: int, seed: int = 1) -> tuple[Json, list[Json]]:
    """Returns labels with about seven objects an image, and results with so many detections in each."""
    generator = Generator(kind, classes, seed)
    ids = (generator.random.permutation(images) * 7).tolist()
    annotations, results = [], []
    for image in ids:
        truths = [generator.annotation(image) for _ in range(generator.random.integers(0, 15))]
        found = [truth for truth in truths for _ in range(generator.random.integers(0, 4))]
        results += [generator.result(image, truth) for truth in [*found, *[None] * (detections - len(found))]]
        annotations += truths
    for number, entry in enumerate(annotations, 1):
        entry["id"] = number
        if entry["iscrowd"] and kind == "segm":
            entry["segmentation"] = as_runs(entry["segmentation"])
    return {
        "info": {},
        "images": [{"id": image, "file_name": f"{image}.jpg", "width": WIDTH, "height": HEIGHT} for image in ids],
        "categories": [{"id": category, "name": f"class {category}"} for category in generator.categories],
        "annotations": annotations,
    }, results


def evaluate(labels: Path, results: Path, kind: str, reader: Any = COCO, evaluator: Any = COCOeval) -> Any:
    """Scores the files with pycocotools, or with a library of the same interface."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = reader(str(labels))
        evaluation = evaluator(truth, truth.loadRes(str(results)), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation
