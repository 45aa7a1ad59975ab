"""What the benchmarks share: their options, and each model's files, made once and cached."""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks import peers
from benchmarks.models import MODELS, UNTUNED, Floats, Model, export_from_timm, preprocess, resize_input
from benchmarks.scoring import Json

ROOT = Path(__file__).resolve().parent.parent
CALIBRATION_PICTURES = 100
UNTUNED_CALIBRATION_PICTURES = 12


def digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Has `make` write `path`, and any files beside it, unless it exists. An interrupted run leaves nothing."""
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch) / path.name)
            for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == path.name):
                file.replace(path.with_name(file.name))
    return path


class Trial:
    """One model, its pictures, and what each quantizer makes of it."""

    def __init__(self, model: Model, options: argparse.Namespace) -> None:
        self.model = model
        self.binaries: Path = options.binaries
        self.flags: list[str] = options.compile_flags.split()
        self.source: Path = options.corpus / "models" / f"{model.name}.onnx"
        if model.timm_name:
            self.source = cached(options.cache / self.source.name, lambda path: export_from_timm(model, path))
        elif model.resized_from:
            original = self.source.with_stem(model.resized_from)
            self.source = cached(options.cache / self.source.name, lambda path: resize_input(model, original, path))
        data = options.corpus / ("coco" if model.detects else "imagenet")
        count = CALIBRATION_PICTURES if model.name in MODELS else UNTUNED_CALIBRATION_PICTURES
        self.calibration: list[Path] = sorted((data / "calib").glob("*.jpg"))[:count]
        if model.detects:
            labels = data / "val/instances.json"
            self.labels: Json = json.loads(labels.read_text())
            self.pictures: list[Path] = [data / "val/images" / image["file_name"] for image in self.labels["images"]]
        else:
            labels = data / "labels.txt"
            classes = dict(line.split() for line in labels.read_text().splitlines())
            self.pictures = sorted((data / "val").glob("*.jpg"))
            self.classes = np.array([int(classes[picture.name]) for picture in self.pictures])
        key = digest(self.source, labels, ROOT / "benchmarks/requirements.txt", *self.calibration)
        self.folder: Path = options.cache / f"{model.name}-{key}"

    def quantized(self, name: str, quantize: Callable[[Path, Sequence[Floats], Path], None]) -> Path:
        def make(path: Path) -> None:
            quantize(self.source, [preprocess(self.model, picture).tensor for picture in self.calibration], path)

        return cached(self.folder / name, make)

    def peer(self, name: str, threads: int) -> peers.Engine:
        """Starts one of `peers.NAMES`."""
        return peers.start(name, self.peer_file(name), threads)

    def peer_file(self, name: str) -> Path:
        if name == "OpenVINO float":
            return self.source
        return self.quantized(*peers.RECIPES[name])

    def kiln(self, *arguments: object) -> Json:
        command = [str(self.binaries / "cli/kiln"), *map(str, arguments), "--json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def compiled(self) -> Path:
        """Compiles once for each build of Kiln."""

        def make(path: Path) -> None:
            with tempfile.TemporaryDirectory() as calibration:
                for picture in self.calibration:
                    shutil.copy(picture, calibration)
                self.kiln(
                    "compile", self.source, "--calib", calibration, "-o", path, *self.model.kiln_flags(), *self.flags
                )

        return cached(self.folder / f"{digest(self.binaries / 'cli/kiln')}{''.join(self.flags)}.kiln", make)

    @contextmanager
    def kiln_engine(self, threads: int) -> Iterator[peers.Engine]:
        command = (self.binaries / "benchmarks/pipe_tensors", self.compiled(), str(threads))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            self.engine_process = process.pid
            requests, replies = process.stdin, process.stdout
            assert requests and replies
            shapes = json.loads(replies.readline())

            def run(tensor: Floats) -> list[Floats]:
                requests.write(tensor.tobytes())
                requests.flush()
                return [np.frombuffer(replies.read(4 * np.prod(s)), np.float32).reshape(s) for s in shapes]

            yield run


def argument_parser(description: str | None, models: Collection[str] = MODELS) -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kiln/benchmarks"
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="the folder that holds models/, coco/ and imagenet/")
    parser.add_argument("--models", nargs="+", choices=models, default=list(models), metavar="NAME")
    parser.add_argument("--binaries", type=Path, default=ROOT / "bazel-bin", help="Bazel's output folder")
    parser.add_argument("--cache", type=Path, default=cache, help="where models and predictions are kept")
    parser.add_argument("--compile-flags", default="", metavar="=FLAGS", help="more flags for `kiln compile`")
    parser.add_argument("--peers-only", action="store_true", help="leave Kiln out")
    parser.add_argument("--json", type=Path, help="also write the table to this file")
    return parser


def report(options: argparse.Namespace, measure: Callable[[Trial, argparse.Namespace], list[Json]]) -> None:
    """Measures each chosen model and prints a Markdown table."""
    if not (options.corpus / "models").is_dir():
        raise SystemExit(f"{options.corpus}: not a corpus, since it has no models/")
    built = all((options.binaries / name).exists() for name in ("cli/kiln", "benchmarks/pipe_tensors"))
    if not built and not options.peers_only:
        raise SystemExit("Build Kiln first: tools/bazel build //cli:kiln //benchmarks:pipe_tensors")
    rows = []
    # The peers print their progress, which must not mix with the table.
    with redirect_stdout(sys.stderr):
        for name in options.models:
            for row in measure(Trial((MODELS | UNTUNED)[name], options), options):
                rows.append({"model": name, **row})
                print(json.dumps(rows[-1]))
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".2f"))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
