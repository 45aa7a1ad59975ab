"""Prints the table of docs/npu.md: float, the vendor's PTQ and Kiln, on each vendor's simulator.

    benchmarks/python -m npu.compare_quantizers CORPUS TOOLCHAINS --models yolo11n --targets rk3588

TOOLCHAINS holds each target's environment under the target's name, as npu/testing/install_toolchains leaves them. Both
quantizers get the same partition, calibration images and optimization level.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.models import MODELS, Model, export_from_timm

DEFAULT_MODELS = ["yolo11n", "yolov5n", "yolox_nano", "nanodet_m_320", "squeezenet1_1", "resnet18"]


def run_kiln(options: argparse.Namespace, *arguments: object) -> Any:
    command = [options.kiln, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def write_dataset(options: argparse.Namespace, model: Model, directory: Path) -> Path:
    """Returns the first options.image_count images of the corpus's set for the model."""
    if model.detects:
        (directory / "images").symlink_to(options.corpus / "coco/val/images")
        labels = json.loads((options.corpus / "coco/val/instances.json").read_text())
        labels["images"] = labels["images"][: options.image_count]
        ids = {image["id"] for image in labels["images"]}
        labels["annotations"] = [entry for entry in labels["annotations"] if entry["image_id"] in ids]
        path, text = directory / "instances.json", json.dumps(labels)
    else:
        (directory / "val").symlink_to(options.corpus / "imagenet/val")
        lines = (options.corpus / "imagenet/labels.txt").read_text().splitlines()
        path, text = directory / "labels.txt", "\n".join(lines[: options.image_count])
    path.write_text(text)
    return path


def print_rows(options: argparse.Namespace, model: Model, directory: Path) -> None:
    source = options.corpus / f"models/{model.name}.onnx"
    if model.timm_name:
        source = directory / source.name
        export_from_timm(model, source)
    flags = model.kiln_flags()
    threads = ("--threads", options.threads) if options.threads else ()
    calibration = options.corpus / ("coco" if model.detects else "imagenet") / "calib"
    dataset = write_dataset(options, model, directory)
    metric = "map50_95" if model.detects else "top1"
    reference = run_kiln(options, "eval", source, *flags, *threads, "--data", dataset)[metric]
    for target in options.targets:
        toolchain = ("--toolchain", options.toolchains / target)
        settings = ("--calib", calibration, "--calib-count", options.calib_count, "--toolchain-level", options.level)
        for quantizer in options.quantizers:
            output = directory / "model.kiln"
            selection = ("--target", target, *toolchain, "--quantizer", quantizer)
            run_kiln(options, "compile", source, *flags, *settings, *selection, *threads, "-o", output)
            contents = run_kiln(options, "inspect", output)
            score = run_kiln(options, "eval", output, *toolchain, *threads, "--data", dataset)[metric]
            milliseconds = sum(subgraph["vendor_estimate_ms"] for subgraph in contents["subgraphs"])
            print(
                f"| {model.name} | {target} | {quantizer} | {100 * reference:.2f} | {100 * score:.2f} "
                f"| {contents['delegated_mac_fraction']:.1%} | {milliseconds:.2f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=lambda text: Path(text).absolute())
    parser.add_argument("toolchains", type=Path)
    parser.add_argument("--kiln", default="bazel-bin/cli/kiln")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=DEFAULT_MODELS)
    parser.add_argument("--targets", nargs="+", default=["rdk-x5", "rk3588"])
    parser.add_argument("--quantizers", nargs="+", choices=["vendor", "kiln"], default=["vendor", "kiln"])
    parser.add_argument("--image-count", type=int, help="default: all")
    parser.add_argument("--calib-count", type=int, default=32)
    parser.add_argument("--threads", type=int, help="default: one for each CPU")
    parser.add_argument("--level", type=int, default=3, help="the vendors' optimization level")
    options = parser.parse_args()
    print("| Model | Target | Quantizer | Float | Simulated | MACs on the NPU | Vendor's estimate, ms |")
    print("|---|---|---|---|---|---|---|")
    for name in options.models:
        with tempfile.TemporaryDirectory() as directory:
            print_rows(options, MODELS[name], Path(directory))


if __name__ == "__main__":
    main()
