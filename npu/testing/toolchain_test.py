"""Tests --toolchain through the command line, with ONNX Runtime on the float model as the oracle.

The toolchains are fakes, unless KILN_TOOLCHAINS names a directory that holds the real ones as rdk-x5/ and rk3588/.
"""

import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import fake_vendors
import numpy as np
import onnx
import operator_graphs
import pytest
import vendor_checkers
from mixed_model import IMAGE_SIZE, build_mixed_model

KILN = os.environ.get("KILN", "cli/kiln")
DRAW_SHAPES = os.environ.get("DRAW_SHAPES", "examples/draw_shapes")
REAL_TOOLCHAINS = os.environ.get("KILN_TOOLCHAINS")
TARGETS = ("rdk-x5", "rk3588")
CONTRACT = ("--color", "rgb", "--mean", "10,20,30", "--std", "250,255,260", "--resize", "stretch")
needs_fake = pytest.mark.skipif(bool(REAL_TOOLCHAINS), reason="injects faults into the fakes")
needs_real = pytest.mark.skipif(not REAL_TOOLCHAINS, reason="needs the vendors' tools")


def run_kiln(*arguments: object, statuses: tuple[int, ...] = (0,)) -> dict:
    done = subprocess.run([KILN, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode in statuses, done.stderr
    return json.loads(done.stdout)


def get_error(*arguments: object) -> str:
    done = subprocess.run([KILN, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 2, done.stdout
    # A slow step logs its progress before the error.
    return done.stderr.splitlines()[-1]


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid: str) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


class Workspace:
    """The mixed model, calibration images, the toolchains, and each target's compiled file."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.source = root / "mixed.onnx"
        onnx.save(build_mixed_model(), self.source)
        random = np.random.default_rng(1)
        (root / "calib").mkdir()
        for name in [*(f"calib/{index}.png" for index in range(16)), "test.png"]:
            coarse = random.integers(40, 216, (4, 4, 3), np.uint8)
            cv2.imwrite(str(root / name), cv2.resize(coarse, (IMAGE_SIZE, IMAGE_SIZE)))
        self.fake = None if REAL_TOOLCHAINS else fake_vendors.install(root / "fake")

    def get_prefix(self, target: str) -> Path:
        return self.fake or Path(REAL_TOOLCHAINS, target)

    def get_compile_command(self, target: str, output: Path, source: Path | None = None) -> list[object]:
        inputs = (source or self.source, *CONTRACT, "--calib", self.root / "calib", "--threads", 1)
        return ["compile", *inputs, "--target", target, "--toolchain", self.get_prefix(target), "-o", output]

    def get_compiled(self, target: str) -> Path:
        output = self.root / f"{target}.kiln"
        if not output.exists():
            run_kiln(*self.get_compile_command(target, output))
        return output

    def measure_error(self, target: str, compiled: Path) -> float:
        """Returns the largest RMS error of a simulated output, relative to the float output's standard deviation."""
        image, directory = self.root / "test.png", compiled.with_suffix("")
        result = run_kiln("run", compiled, image, "--toolchain", self.get_prefix(target), "--save-outputs", directory)
        assert result["simulated"]
        tensor = (cv2.imread(str(image))[None, :, :, ::-1] - np.array([10, 20, 30])) / [250, 255, 260]
        session = fake_vendors.create_session(onnx.load(self.source))
        expected = session.run(None, {"image": tensor.transpose(0, 3, 1, 2).astype(np.float32)})
        return max(
            np.sqrt(np.mean((np.load(directory / f"{index}.npy") - output) ** 2)) / output.std()
            for index, output in enumerate(expected)
        )


@pytest.fixture(scope="session")
def workspace(tmp_path_factory: pytest.TempPathFactory) -> Workspace:
    return Workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The directory in which Kiln makes its scratch directories."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.mark.parametrize("target", TARGETS)
def test_simulated_outputs_match_the_float_model(workspace: Workspace, scratch: Path, target: str) -> None:
    assert 0 < workspace.measure_error(target, workspace.get_compiled(target)) < 0.05
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("target", "subgraph_count"), [("rdk-x5", 2), ("rk3588", 1)])
def test_inspect_and_check_report_the_partition(workspace: Workspace, target: str, subgraph_count: int) -> None:
    contents = run_kiln("inspect", workspace.get_compiled(target))
    assert contents["delegated_mac_fraction"] == 1
    assert len(contents["subgraphs"]) == subgraph_count
    reasons = {node["op"]: node["reason"] for node in contents["cpu_nodes"]}
    assert "decode head" in reasons["Sigmoid"]
    assert ("Softmax" in reasons) == (target == "rdk-x5")
    check = run_kiln("check", workspace.source, "--target", target, "--toolchain", workspace.get_prefix(target))
    on_cpu = {node["name"] for node in check["nodes"] if node["placement"] == "float"}
    assert on_cpu == {node["name"] for node in contents["cpu_nodes"]}


@pytest.mark.parametrize(("target", "names"), [("rdk-x5", "npu1.bin npu1.yaml"), ("rk3588", "npu0.rknn npu0.json")])
def test_export_writes_the_vendor_files(workspace: Workspace, tmp_path: Path, target: str, names: str) -> None:
    run_kiln("export", workspace.get_compiled(target), "--vendor-files", tmp_path)
    for name in (*names.split(), "npu0.onnx", "npu0.log", "npu0_int8.kiln"):
        assert (tmp_path / name).stat().st_size > 0
    assert "--vendor-files" in get_error("export", workspace.get_compiled(target), "-o", tmp_path / "all.onnx")


def test_perf_separates_the_vendor_estimate(workspace: Workspace) -> None:
    compiled = workspace.get_compiled("rk3588")
    (subgraph,) = run_kiln("inspect", compiled)["subgraphs"]
    profile = run_kiln("perf", compiled, "--toolchain", workspace.get_prefix("rk3588"), "--seconds", 0)
    assert profile["simulated"] and profile["cpu_ms"] > 0
    assert profile["vendor_estimate_ms"] == subgraph["vendor_estimate_ms"] > 0
    assert REAL_TOOLCHAINS or profile["vendor_estimate_ms"] == 2
    for report in (profile, run_kiln("perf", compiled, "--target", "arm-dotprod")):
        (layer,) = (layer for layer in report["layers"] if "estimated_by" in layer)
        assert (layer["estimated_by"], layer["ms"]) == ("rknn-toolkit2 2.5.0", subgraph["vendor_estimate_ms"])


def test_nv12_and_channels_last_images_go_straight_in(workspace: Workspace, tmp_path: Path) -> None:
    source, compiled = tmp_path / "nhwc.onnx", tmp_path / "nhwc.kiln"
    onnx.save(build_mixed_model(channels_last=True), source)
    run_kiln(*workspace.get_compile_command("rdk-x5", compiled, source), "--camera", "nv12", "--yuv", "bt601-full")
    run_kiln("export", compiled, "--vendor-files", tmp_path)
    assert "nv12" in (tmp_path / "npu0.yaml").read_text()
    assert workspace.measure_error("rdk-x5", compiled) < 0.08


@pytest.mark.parametrize("target", TARGETS)
def test_vendor_ptq_runs_on_the_same_partition(workspace: Workspace, tmp_path: Path, target: str) -> None:
    compiled = tmp_path / "vendor.kiln"
    result = run_kiln(*workspace.get_compile_command(target, compiled), "--quantizer", "vendor")
    assert result["delegated_mac_fraction"] == 1
    # The fakes compute in float.
    assert workspace.measure_error(target, compiled) < (0.1 if REAL_TOOLCHAINS else 1e-4)


def test_running_without_a_toolchain_names_the_flag(workspace: Workspace) -> None:
    assert "--toolchain" in get_error("run", workspace.get_compiled("rk3588"), workspace.root / "test.png")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--precision", "float"), "only int8"),
        (("--node-precision", "*=int16"), "only int8"),
        (("--target", "qdq"), "needs --target rdk-x5 or rk3588"),
    ],
)
def test_unsupported_options_are_refused(workspace: Workspace, tmp_path: Path, flags: tuple, expected: str) -> None:
    target = () if "--target" in flags else ("--target", "rk3588")
    arguments = ("--toolchain", tmp_path, "-o", tmp_path / "out.kiln", *target, *flags)
    assert expected in get_error("compile", workspace.source, *arguments)


@needs_fake
def test_a_bad_installation_gets_the_install_command(workspace: Workspace, tmp_path: Path, scratch: Path) -> None:
    old = fake_vendors.install(tmp_path / "old", rknn_version="2.3.0")
    subprocess.run([old / "bin/python", "-m", "venv", "--without-pip", tmp_path / "empty"], check=True)
    for name, problem in (("missing", "no executable bin/python"), ("empty", "No module"), ("old", "version 2.3.0")):
        error = get_error("check", workspace.source, "--target", "rk3588", "--toolchain", tmp_path / name)
        assert problem in error and "pip install rknn-toolkit2==2.5.0" in error
    assert not list(scratch.iterdir())


@needs_fake
@pytest.mark.parametrize(
    ("target", "fault", "expected"),
    [
        ("rdk-x5", "misplace", "second (Conv on the CPU)"),
        ("rk3588", "misplace", "second (ConvRelu in float16 on the NPU)"),
        ("rdk-x5", "error", "the fake refuses this model"),
        ("rk3588", "crash", "died of SIGKILL"),
    ],
)
def test_a_failed_compile_keeps_the_log(
    workspace: Workspace, scratch: Path, monkeypatch: pytest.MonkeyPatch, target: str, fault: str, expected: str
) -> None:
    monkeypatch.setenv("FAKE_FAULT", fault)
    error = get_error(*workspace.get_compile_command(target, scratch / "out.kiln"))
    assert expected in error
    assert Path(re.search(r"\(log: (.+)\)", error)[1]).exists()
    assert not (scratch / "out.kiln").exists()


@needs_fake
def test_a_timeout_ends_the_compile(workspace: Workspace, scratch: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("FAKE_FAULT", f"hang:{scratch / 'pid'}")
    command = workspace.get_compile_command("rk3588", scratch / "out.kiln")
    assert "timed out after 500ms" in get_error(*command, "--toolchain-timeout", 0.5)


@needs_fake
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_vendor_process_tree(
    workspace: Workspace, tmp_path: Path, scratch: Path, monkeypatch: pytest.MonkeyPatch, signal_number: int
) -> None:
    pid_file = tmp_path / "pid"
    monkeypatch.setenv("FAKE_FAULT", f"hang:{pid_file}")
    with subprocess.Popen([KILN, *map(str, workspace.get_compile_command("rdk-x5", tmp_path / "out.kiln"))]) as process:
        wait_until(pid_file.exists)
        assert not has_ended(pid_file.read_text())
        process.send_signal(signal_number)
    wait_until(lambda: has_ended(pid_file.read_text()))
    wait_until(lambda: not list(scratch.iterdir()))


@needs_real
def test_check_agrees_with_hb_mapper(workspace: Workspace, tmp_path: Path) -> None:
    cases = operator_graphs.list_cases()
    onnx.save(operator_graphs.build_model(cases), tmp_path / "cases.onnx")
    # Kiln itself compiles only some of these operators.
    nodes = run_kiln("check", tmp_path / "cases.onnx", "--target", "rdk-x5", statuses=(0, 1))["nodes"]
    placement = vendor_checkers.run_hb_mapper(workspace.get_prefix("rdk-x5"), tmp_path / "cases.onnx", tmp_path)
    assert len(placement) > 2 * len(cases)
    expected = {name for name, is_on_cpu in placement.items() if is_on_cpu}
    assert {node["name"] for node in nodes if "cpu_fallback" in node} == expected


@needs_real
def test_check_agrees_with_rknn(workspace: Workspace, tmp_path: Path) -> None:
    cases = operator_graphs.list_cases()
    # Rockchip's compiler crashes on these, so it gives no placement.
    del cases["pad_constant"], cases["cubic_2"]
    paths = [tmp_path / f"{name}.onnx" for name in cases]
    for path in paths:
        onnx.save(operator_graphs.build_model({path.stem: cases[path.stem]}), path)
    placements = vendor_checkers.run_rknn(workspace.get_prefix("rk3588"), paths, tmp_path)
    assert all(placements)
    expected = {name for name, placement in zip(cases, placements, strict=True) if any(placement.values())}
    onnx.save(operator_graphs.build_model(cases), tmp_path / "cases.onnx")
    nodes = run_kiln("check", tmp_path / "cases.onnx", "--target", "rk3588", statuses=(0, 1))["nodes"]
    assert {node["name"] for node in nodes if "cpu_fallback" in node} == expected


@pytest.fixture(scope="session")
def shapes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds calib/ and val/ for the demo's detector, and a policy that so few images can meet."""
    directory = tmp_path_factory.mktemp("shapes")
    for name, count, seed in (("calib", 8, 1), ("val", 40, 2)):
        subprocess.run([DRAW_SHAPES, directory / name, str(count), str(seed)], check=True)
    (directory / "policy.yaml").write_text("max_accuracy_drop_percent: 10")
    return directory


def test_qualify_soaks_on_the_simulator_and_says_so(
    workspace: Workspace, shapes: Path, tmp_path: Path, scratch: Path
) -> None:
    toolchain = ("--toolchain", workspace.get_prefix("rk3588"))
    job = ("qualify", "examples/shapes.onnx", "--data", shapes / "val/instances.json", "--threads", 1)
    soak = (*job, "--policy", shapes / "policy.yaml", "--duration", "2s", "-o", tmp_path / "out")
    report = run_kiln(*soak, *toolchain, "--target", "rk3588", "--calib", shapes / "calib")
    assert report["verdict"] == "PASS" and report["model"]["runner"] == "rk3588"
    assert [board["simulation"] for board in report["boards"]] == ["simulated NPU"]
    assert report["accuracy"]["images"] == 40
    assert "simulated NPU" in (tmp_path / "out/report.html").read_text()
    assert run_kiln("report", "--check", tmp_path / "out")["verdict"] == "PASS"
    wait_until(lambda: not list(scratch.iterdir()))

    artifact = ("--artifact", tmp_path / "out/evidence/model.kiln")
    assert "--toolchain to simulate" in get_error(*soak, *artifact)
    release = (*job, "--duration", "72h", "-o", tmp_path / "release")
    assert "simulated evidence" in get_error(*release, *artifact, *toolchain)
    assert "only a .kiln file" in get_error(*soak, *toolchain, "--artifact", "examples/shapes.onnx")


@needs_fake
def test_qualify_fails_if_the_simulator_gives_wrong_outputs(
    workspace: Workspace, shapes: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("FAKE_FAULT", "dark")
    flags = ("--target", "rk3588", "--toolchain", workspace.get_prefix("rk3588"), "--calib", shapes / "calib")
    soak = ("--data", shapes / "val/instances.json", "--policy", shapes / "policy.yaml", "--duration", "2s")
    report = run_kiln("qualify", "examples/shapes.onnx", *flags, *soak, "-o", tmp_path, statuses=(1,))
    assert report["verdict"] == "FAIL"


def test_verify_splits_the_loss_beside_the_vendor_ptq(workspace: Workspace, shapes: Path, tmp_path: Path) -> None:
    source, data = "examples/shapes.onnx", ("--data", shapes / "val/instances.json", "--threads", 1)
    toolchain = ("--toolchain", workspace.get_prefix("rk3588"))
    for quantizer in ("kiln", "vendor"):
        flags = ("--calib", shapes / "calib", "--quantizer", quantizer, "-o", tmp_path / f"{quantizer}.kiln")
        run_kiln("compile", source, "--target", "rk3588", *toolchain, *flags)
    command = ("verify", tmp_path / "kiln.kiln", "--against", source, *data, *toolchain, "--vendor-ptq")
    result = run_kiln(*command, tmp_path / "vendor.kiln", statuses=(0, 3))
    assert result["simulated"] and "Simulated" in result["notes"][0]
    reference, score = result["reference"]["map50_95"], result["scores"]["map50_95"]
    assert score > 0.95 * reference > 0.5
    assert result["vendor_ptq"]["score"] == pytest.approx(reference, abs=0.1 if REAL_TOOLCHAINS else 1e-3)
    stages = {stage["name"]: stage["score"] for stage in result["stages"]}
    assert stages["vendor_compile"] == score == pytest.approx(stages["activation_rounding"], abs=0.02)
    assert len(result["layers"]) > 10 and 0 < result["layers"][0]["isolated"] < 0.2
    assert "--quantizer vendor" in get_error(*command, tmp_path / "kiln.kiln")
    evaluation = run_kiln("eval", tmp_path / "kiln.kiln", *data, *toolchain)
    assert evaluation["simulated"] and evaluation["map50_95"] == pytest.approx(score)
