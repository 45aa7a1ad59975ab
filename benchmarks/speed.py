"""Races Kiln against ONNX Runtime, OpenVINO and ncnn.

    benchmarks/python -m benchmarks.speed CORPUS --models yolo11n --threads 1 2

  tensor   from the input tensor to every output, at batch 1
  frame    YOLO11n only: from a 1080p frame to boxes that score 0.25; the peers have OpenCV before and after
  batch    YOLO11n and ResNet-18 on several threads: 8 tensors to their outputs, with a stream for each thread

The engines take turns, so that a change in the machine's speed touches all alike. Each turn gives a median, and a time
is the median over the rounds. A row shows the fastest peer, and its time divided by Kiln's. Standard error gets all.

Before timing, each engine's scores on a few pictures are compared with the float model's. An error is their relative
root-mean-square difference, in percent. A float peer that is wrong is dropped; a lossy int8 peer still counts.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from benchmarks import peers, scoring
from benchmarks.models import MODELS, UNTUNED, Floats, preprocess, read_picture
from benchmarks.scoring import Json
from benchmarks.trial import Trial, argument_parser, cached, report

CHECKED_PICTURES = 6
MAX_FLOAT_ERROR = 0.001
MAX_KILN_ERROR = 0.2
WARM_UP_RUNS = 3
# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.2
# A peer this many times slower than the fastest in the first round takes no more turns.
HOPELESS = 1.5
BATCH = 8
SCORE = 0.25
KILN = "Kiln"


def check_outputs(trial: Trial, with_kiln: bool) -> dict[str, float]:
    """Returns the error of each engine that can run the model."""
    tensors = [preprocess(trial.model, picture).tensor for picture in trial.pictures[:CHECKED_PICTURES]]

    def scores(engine: peers.Engine) -> Floats:
        return np.concatenate([scoring.decode(trial.model, engine(tensor))[1].copy() for tensor in tensors])

    golden = scores(peers.onnxruntime_engine(trial.source, 1))
    rows = scoring.probes(trial.model, golden) if trial.model.detects else list(range(len(golden)))
    errors = {}
    for name in peers.NAMES:
        try:
            error = scoring.relative_error(scores(trial.peer(name, 1))[rows], golden[rows])
        except peers.UnsupportedError as reason:
            print(reason)
            continue
        print(f"{trial.model.name}: {name} has an error of {error:.2%}")
        if name.endswith("int8") or error <= MAX_FLOAT_ERROR:
            errors[name] = error
    if with_kiln:
        with trial.kiln_engine(1) as engine:
            errors[KILN] = scoring.relative_error(scores(engine)[rows], golden[rows])
        if not errors[KILN] <= MAX_KILN_ERROR:
            raise SystemExit(f"{trial.model.name}: Kiln's output is wrong by {errors[KILN]:.0%}")
    return errors


def median_ms(job: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[WARM_UP_RUNS:])


def frame_to_boxes(trial: Trial, engine: peers.Engine, frame: cv2.typing.MatLike) -> Floats:
    side = trial.model.side
    height = round(side * frame.shape[0] / frame.shape[1])
    top = (side - height) // 2
    small = cv2.resize(frame, (side, height))
    padded = cv2.copyMakeBorder(small, top, side - height - top, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    rows = engine(np.asarray(cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True), np.float32))[0][0]
    best = rows[4:].max(0)
    kept = np.flatnonzero(best > SCORE)
    boxes = rows[:4, kept].T
    boxes[:, :2] -= boxes[:, 2:] / 2
    chosen = cv2.dnn.NMSBoxesBatched(boxes, best[kept], rows[4:, kept].argmax(0), SCORE, trial.model.nms_iou)
    return (boxes[list(chosen)] - (0, top, 0, 0)) * (frame.shape[1] / side)


def run_batch(streams: list[peers.Engine], pool: ThreadPoolExecutor, tensor: Floats) -> None:
    def share(engine: peers.Engine) -> None:
        for _ in range(BATCH // len(streams)):
            engine(tensor)

    list(pool.map(share, streams))


def race(trial: Trial, work: str, threads: int, errors: dict[str, float], options: argparse.Namespace) -> Json:
    tensor = preprocess(trial.model, trial.pictures[0]).tensor
    bench: list[object] = ["--threads", threads, "--runs", options.runs]
    cv2.setNumThreads(threads)
    pool = ThreadPoolExecutor(threads)
    if work == "frame":
        frame = cv2.resize(read_picture(trial.pictures[0]), (1920, 1080))
        bench += ["--source", cached(trial.folder / "frame.bmp", lambda path: cv2.imwrite(str(path), frame))]
    elif work == "batch":
        bench += ["--batch", BATCH]

    def job(name: str) -> Callable[[], object]:
        if work == "batch":
            return partial(run_batch, [trial.peer(name, 1) for _ in range(threads)], pool, tensor)
        engine = trial.peer(name, threads)
        return partial(frame_to_boxes, trial, engine, frame) if work == "frame" else partial(engine, tensor)

    runs = options.runs // 4 + 1 if work == "batch" else options.runs
    turns: dict[str, Callable[[], float]] = {n: partial(median_ms, job(n), runs) for n in errors if n != KILN}
    if KILN in errors:
        turns[KILN] = lambda: trial.kiln("bench", trial.compiled(), *bench)["latency_ms"]["p50"]
    times: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(options.rounds):
        for name, turn in turns.items():
            time.sleep(PAUSE_SECONDS)
            times[name].append(turn())
        medians = {name: statistics.median(values) for name, values in times.items()}
        peer = min((name for name in medians if name != KILN), key=medians.__getitem__)
        turns = {name: turn for name, turn in turns.items() if name == KILN or medians[name] < HOPELESS * medians[peer]}
    print(trial.model.name, work, threads, {name: round(ms, 2) for name, ms in medians.items()})
    row = {"work": work, "threads": threads, "peer": peer, "peer_error": 100 * errors[peer], "peer_ms": medians[peer]}
    if KILN in errors:
        row |= {"kiln_error": 100 * errors[KILN], "kiln_ms": medians[KILN], "ratio": medians[peer] / medians[KILN]}
    return row


def measure(trial: Trial, options: argparse.Namespace) -> list[Json]:
    errors = check_outputs(trial, not options.peers_only)
    races = [("tensor", threads) for threads in options.threads]
    if trial.model.name == "yolo11n":
        races += [("frame", threads) for threads in options.threads]
    if trial.model.name in ("yolo11n", "resnet18"):
        races += [("batch", threads) for threads in options.threads if threads > 1 and BATCH % threads == 0]
    return [race(trial, work, threads, errors, options) for work, threads in races]


def main() -> None:
    parser = argument_parser(__doc__, MODELS | UNTUNED)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=15, help="timed runs in each turn")
    report(parser.parse_args(), measure)


if __name__ == "__main__":
    main()
