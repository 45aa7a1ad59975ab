"""Compares Kiln's int8 and NNCF's with the float model.

    benchmarks/python -m benchmarks.accuracy CORPUS --models yolo11n resnet18

Both calibrate on the same pictures. Every engine gets the same input tensors, and the same code scores its outputs.
All figures are percentages:

  map, top1      against the labels
  map_vs_float   against the float model's detections that score at least 0.25
  agreement      the share of pictures with the float model's top class
  output_error   the scores' root-mean-square error, relative to their own root mean square
  box_error      the mean of 1 - IoU with the float model's box

A detector's two errors are taken at the anchors where the float model scores at least 0.05.
"""

import argparse
import json
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks import peers, scoring
from benchmarks.models import Floats, preprocess
from benchmarks.scoring import Json
from benchmarks.trial import Trial, argument_parser, cached, report

CONFIDENT_SCORE = 0.25


@dataclass
class Predictions:
    """One entry for each picture. Corners and scores are kept only at the probed rows."""

    probes: list[list[int]] = field(default_factory=list)
    corners: list[Floats] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    detections: list[Floats] = field(default_factory=list)


def predict(trial: Trial, engine: peers.Engine, golden: Predictions | None = None) -> Predictions:
    found = Predictions()
    for position, picture in enumerate(trial.pictures):
        sample = preprocess(trial.model, picture)
        corners, scores = scoring.decode(trial.model, engine(sample.tensor))
        rows = golden.probes[position] if golden else scoring.probes(trial.model, scores)
        found.probes.append(rows)
        found.corners.append(corners[rows])
        found.scores.append(scores[rows])
        if trial.model.detects:
            found.detections.append(scoring.detect(trial.model, sample, corners, scores))
    return found


def score(trial: Trial, found: Predictions, golden: Predictions) -> dict[str, float]:
    scores, golden_scores = np.concatenate(found.scores), np.concatenate(golden.scores)
    figures = {"output_error": scoring.relative_error(scores, golden_scores)}
    if trial.model.detects:
        results = scoring.coco_results(trial.labels, found.detections)
        confident = [rows[rows[:, 4] >= CONFIDENT_SCORE] for rows in golden.detections]
        annotations = [
            {**result, "id": number, "iscrowd": 0, "area": result["bbox"][2] * result["bbox"][3]}
            for number, result in enumerate(scoring.coco_results(trial.labels, confident), 1)
        ]
        figures["box_error"] = 1 - scoring.overlap(np.concatenate(found.corners), np.concatenate(golden.corners)).mean()
        figures["map"] = scoring.coco_map(trial.labels, results)[0]
        figures["map_vs_float"] = scoring.coco_map({**trial.labels, "annotations": annotations}, results)[0]
    else:
        figures["top1"] = np.mean(scores.argmax(1) == trial.classes)
        figures["agreement"] = np.mean(scores.argmax(1) == golden_scores.argmax(1))
    return {name: 100 * float(value) for name, value in figures.items()}


def measure(trial: Trial, options: argparse.Namespace) -> list[Json]:
    def run_float(path: Path) -> None:
        path.write_bytes(pickle.dumps(vars(predict(trial, peers.onnxruntime_engine(trial.source, options.threads)))))

    golden = Predictions(**pickle.loads(cached(trial.folder / "float.pickle", run_float).read_bytes()))

    def row(name: str, key: str, start: Callable[[], AbstractContextManager[peers.Engine]] | None) -> Json:
        def make(path: Path) -> None:
            with start() if start else nullcontext() as engine:
                found = predict(trial, engine, golden) if engine else golden
            path.write_text(json.dumps(score(trial, found, golden)))

        return {"engine": name, **json.loads(cached(trial.folder / f"{key}.json", make).read_text())}

    by_nncf = trial.quantized("nncf.onnx", peers.quantize_with_nncf)
    rows = [
        row("float", "float", None),
        row("NNCF", "nncf", lambda: nullcontext(peers.onnxruntime_engine(by_nncf, options.threads, exact=True))),
    ]
    if not options.peers_only:
        rows.append(row("Kiln", trial.compiled().stem, lambda: trial.kiln_engine(options.threads)))
    return rows


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--threads", type=int, default=0, help="0 uses every CPU")
    report(parser.parse_args(), measure)


if __name__ == "__main__":
    main()
