"""Races `kiln eval --detections` against pycocotools and faster-coco-eval, from files to figures.

    tools/python benchmarks/metrics.txt -m benchmarks.metrics

Kiln's time includes starting its process; the peers' leaves out starting Python and importing them.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import faster_coco_eval
import numpy as np

from benchmarks.synthetic_coco import evaluate, generate

KILN = Path(__file__).resolve().parent.parent / "bazel-bin/cli/kiln"


def race(labels: Path, results: Path, kind: str) -> None:
    def kiln(threads: int) -> list[float]:
        flags = ["--detections", results, "--data", labels, "--iou-type", kind, "--threads", threads, "--json"]
        figures = json.loads(subprocess.check_output([KILN, "eval", *map(str, flags)]))
        return [value for key, value in figures.items() if key.startswith(("map", "ar"))]

    fast = (faster_coco_eval.COCO, faster_coco_eval.COCOeval_faster)
    entrants: list[tuple[str, int, Callable[[], list[float]]]] = [
        ("pycocotools", 1, lambda: evaluate(labels, results, kind).stats),
        ("faster-coco-eval", 1, lambda: evaluate(labels, results, kind, *fast).stats),
        ("Kiln, one thread", 5, lambda: kiln(1)),
        ("Kiln", 5, lambda: kiln(0)),
    ]
    print("| Scorer | Seconds | Speed | Largest difference |\n|---|---|---|---|")
    first = None
    for name, runs, run in entrants:
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            figures = np.array(run())
            times.append(time.perf_counter() - start)
        seconds = np.median(times)
        first = first or (seconds, figures)
        print(f"| {name} | {seconds:.2f} | {first[0] / seconds:.0f}x | {np.abs(figures - first[1]).max():.0e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--detections", type=int, default=100, help="in each image")
    parser.add_argument("--iou-type", default="bbox", choices=["bbox", "segm", "keypoints"])
    options = parser.parse_args()
    made = generate(options.iou_type, options.images, options.detections, 1 if options.iou_type == "keypoints" else 80)
    with tempfile.TemporaryDirectory() as folder:
        labels, results = Path(folder, "labels.json"), Path(folder, "results.json")
        labels.write_text(json.dumps(made[0]))
        results.write_text(json.dumps(made[1]))
        del made
        race(labels, results, options.iou_type)


if __name__ == "__main__":
    main()
