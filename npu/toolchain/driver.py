"""Serves Kiln's requests with the vendor.py beside this file.

Standard input is a socket that carries one JSON object for each request and each reply. Tensors and models are files
in this script's directory. vendor.py is a copy of npu/vendors/TARGET/*_toolchain.py, which defines:

  get_version() -> str
  compile_subgraph(request) -> {"model": FILE, "files": [FILE], "misplaced_layers": [str], "seconds", "cycles"}
  load_simulator(request) -> a function from a list of input arrays to a list of output arrays

The last two run in the subgraph's directory. It holds STEM_kiln.onnx, or the files that compile_subgraph listed, whose
names must start with STEM, which is request["stem"]. While compiling, request["read_log"]() returns the output so far.
"""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
PR_SET_PDEATHSIG = 1


def flush_output() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    # A vendor's native code prints through C's buffers.
    ctypes.CDLL(None).fflush(None)


def redirect_output(log: Path) -> None:
    with log.open("ab") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())


def describe_error(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return (lines[-1] if lines else type(error).__name__)[:500]


def enter_subgraph(request: dict[str, Any]) -> None:
    request["stem"] = f"npu{request['index']}"
    os.chdir(ROOT / request["stem"])


class Server:
    def __init__(self) -> None:
        self.simulators: dict[int, tuple[Callable[..., Any], int]] = {}

    def handle_get_version(self, _: dict[str, Any]) -> dict[str, Any]:
        try:
            import vendor

            return {"version": vendor.get_version()}
        except ImportError as error:
            return {"import_error": describe_error(error)}

    def handle_compile(self, request: dict[str, Any]) -> dict[str, Any]:
        import vendor

        enter_subgraph(request)
        log = ROOT / "toolchain.log"
        start = log.stat().st_size

        def read_log() -> str:
            flush_output()
            return log.read_bytes()[start:].decode(errors="replace")

        reply = vendor.compile_subgraph(request | {"read_log": read_log})
        Path(f"{request['stem']}.log").write_text(read_log() + "\n", "utf-8")
        return reply

    def handle_load(self, request: dict[str, Any]) -> dict[str, Any]:
        import vendor

        enter_subgraph(request)
        self.simulators[request["index"]] = vendor.load_simulator(request), len(request["inputs"])
        return {}

    def handle_run(self, request: dict[str, Any]) -> dict[str, Any]:
        import numpy as np

        simulate, input_count = self.simulators[request["index"]]
        inputs = [np.load(ROOT / f"tensors/input{index}.npy") for index in range(input_count)]
        for index, output in enumerate(simulate(inputs)):
            np.save(ROOT / f"tensors/output{index}.npy", np.ascontiguousarray(output, np.float32))
        return {}

    def serve(self, link: socket.socket) -> None:
        while message := link.recv(1 << 17):
            request = json.loads(message)
            try:
                reply = getattr(self, f"handle_{request['command']}")(request)
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                reply = {"error": describe_error(error)}
            flush_output()
            link.send(json.dumps(reply).encode())


def supervise(worker: int, link: socket.socket) -> None:
    """Waits until Kiln closes the link or the worker dies, then kills the vendor's whole process tree."""
    poller = select.poll()
    poller.register(link, select.POLLRDHUP)
    pid = status = 0
    while not pid and not poller.poll(200):
        pid, status = os.waitpid(worker, os.WNOHANG)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(worker, signal.SIGKILL)
    if pid:
        code = os.waitstatus_to_exitcode(status)
        cause = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        link.send(json.dumps({"error": f"its process {cause}"}).encode())
        return
    os.waitpid(worker, 0)
    # Kiln cannot do this if it was killed.
    if not (ROOT / "keep").exists():
        shutil.rmtree(ROOT, ignore_errors=True)


def main() -> None:
    # That signal would follow the thread that started this process, and would leave the vendor's children running.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, 0)
    link = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    redirect_output(ROOT / "toolchain.log")
    for name in ("PYTHONPATH", "PYTHONHOME"):
        os.environ.pop(name, None)
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    os.environ.update(TMPDIR=str(ROOT), PYTHONNOUSERSITE="1")
    os.chdir(ROOT)
    if worker := os.fork():
        os.setpgid(worker, worker)
        supervise(worker, link)
    else:
        Server().serve(link)


if __name__ == "__main__":
    main()
