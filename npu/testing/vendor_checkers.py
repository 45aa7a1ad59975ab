"""Asks each vendor's own tool which layers of a float ONNX model it leaves to the CPU."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path


def run_hb_mapper(prefix: Path, model: Path, work_directory: Path) -> dict[str, bool]:
    """Returns whether each node that `hb_mapper checker` lists is on the CPU. It lists none of a refused model."""
    environment = os.environ | {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
    command = ["hb_mapper", "checker", "--model-type", "onnx", "--march", "bayes-e", "--model", str(model)]
    # It can fail after printing its table, as on a dilated MaxPool, which its CPU code lacks too.
    done = subprocess.run(command, cwd=work_directory, env=environment, capture_output=True, text=True)
    rows = re.findall(r"^(\S+) +(BPU|CPU) ", done.stdout + done.stderr, re.MULTILINE)
    return {name: device == "CPU" for name, device in rows}


def run_rknn(prefix: Path, models: list[Path], work_directory: Path) -> list[dict[str, bool]]:
    """Returns the same for each model, from the table that Rockchip's float16 build prints."""
    subprocess.run([prefix / "bin/python", "-B", Path(__file__).absolute(), *models], cwd=work_directory, check=True)
    placements = []
    for model in models:
        log = (work_directory / f"{model.stem}.log").read_text(errors="replace")
        rows = re.findall(r"\] \d+ +(\w+) +\w+ +(NPU|CPU|GPU) .*? \w+:(\S*) *$", log, re.MULTILINE)
        placements.append({name: device != "NPU" for kind, device, name in rows if not kind.endswith("putOperator")})
    return placements


def build_with_rknn(models: list[Path]) -> None:
    """Runs in Rockchip's environment. Each build is a child process, since some crash."""
    from rknn.api import RKNN

    for model in models:
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        log = os.open(f"{model.stem}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, sys.stdout.fileno())
        os.dup2(log, sys.stderr.fileno())
        try:
            rknn = RKNN(verbose=True)
            rknn.config(target_platform="rk3588")
            rknn.load_onnx(str(model))
            rknn.build(do_quantization=False)
        finally:
            ctypes.CDLL(None).fflush(None)
            os._exit(0)


if __name__ == "__main__":
    build_with_rknn([Path(argument) for argument in sys.argv[1:]])
