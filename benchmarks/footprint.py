"""Measures how long each engine takes to load a model, and its peak memory on one thread.

    benchmarks/python -m benchmarks.footprint CORPUS --models yolo11n

A peer's memory is what it adds to a fresh Python process that has imported it. Kiln's is the whole of a C++ process.
"""

import argparse
import multiprocessing
import re
import statistics
import time
from pathlib import Path

from benchmarks import peers
from benchmarks.models import Floats, preprocess
from benchmarks.scoring import Json
from benchmarks.trial import Trial, argument_parser, report

RUNS = 5


def megabytes(key: str, process: int | str = "self") -> float:
    found = re.search(rf"{key}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) / 1024


def measure_peer(name: str, path: Path, tensor: Floats) -> Json:
    # This starts the peak again from the present.
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    engine = peers.start(name, path, 1)
    load_ms = 1000 * (time.perf_counter() - start)
    for _ in range(RUNS):
        engine(tensor)
    return {"engine": name, "load_ms": load_ms, "peak_mb": megabytes("VmHWM") - before}


def measure(trial: Trial, options: argparse.Namespace) -> list[Json]:
    tensor = preprocess(trial.model, trial.pictures[0]).tensor
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        rows = [fresh.apply(measure_peer, (name, trial.peer_file(name), tensor)) for name in peers.NAMES]
    if options.peers_only:
        return rows
    load_ms = statistics.median(trial.kiln("bench", trial.compiled(), "--runs", 1)["load_ms"] for _ in range(RUNS))
    with trial.kiln_engine(1) as engine:
        for _ in range(RUNS):
            engine(tensor)
        return [*rows, {"engine": "Kiln", "load_ms": load_ms, "peak_mb": megabytes("VmHWM", trial.engine_process)}]


if __name__ == "__main__":
    report(argument_parser(__doc__).parse_args(), measure)
