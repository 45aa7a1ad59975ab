"""Runs the kiln command on videos that FFmpeg's own command makes, and on a camera that the test plays on loopback."""

import contextlib
import json
import os
import re
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

KILN = "bazel-bin/cli/kiln"
MODEL = "examples/shapes.onnx"
FFMPEG = Path(os.environ["KILN_PREFIX"]) / "bin/ffmpeg"


def ffmpeg(*arguments):
    subprocess.run([FFMPEG, "-v", "error", "-y", *map(str, arguments)], check=True)


def kiln(*arguments):
    done = subprocess.run([KILN, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_finds_as_in(result, still, scale=1):
    """The best box of the still picture is among the result's."""
    best = kiln("run", MODEL, still)["results"][0]["detections"][0]["box"]
    assert min(np.abs(np.divide(found["box"], scale) - best).max() for found in result["detections"]) < 3
    return [round(x) for x in best]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    subprocess.run(["bazel-bin/examples/draw_shapes", folder, "1", "1"], check=True)
    picture = Image.open(next((folder / "images").iterdir())).resize((160, 128))
    picture.save(folder / "still.png")
    picture.rotate(90, expand=True).save(folder / "turned.png")
    picture.resize((1601, 1281)).save(folder / "large.jpg")
    for name in ("clip.mp4", "clip.h264", "clip.avi"):
        ffmpeg(
            "-loop",
            1,
            "-r",
            25,
            "-i",
            folder / "still.png",
            "-frames",
            50,
            "-g",
            10,
            "-c:v",
            "libopenh264",
            folder / name,
        )
    return folder


@pytest.mark.parametrize("name", ["clip.mp4", "clip.h264", "clip.avi"])
def test_reads_a_range_and_writes_it_annotated(folder, tmp_path, name):
    results = kiln("run", MODEL, folder / name, "--start", 1, "--end", 1.4, "--save-video", tmp_path / "out.mp4")[
        "results"
    ]
    assert [(r["frame"], round(r["seconds"] * 25)) for r in results] == [(n, n) for n in range(25, 35)]
    _, top, right, bottom = assert_finds_as_in(results[0], folder / "still.png")
    ffmpeg("-i", tmp_path / "out.mp4", tmp_path / "%02d.png")
    assert len(list(tmp_path.glob("*.png"))) == 10
    drawn = np.asarray(Image.open(tmp_path / "10.png"), int) - np.asarray(Image.open(folder / "still.png"))
    assert np.median(np.abs(drawn)) < 8 < np.abs(drawn[top:bottom, right - 1 : right + 2]).mean(axis=(0, 2)).max()


def test_turns_a_phone_video_upright(folder, tmp_path):
    ffmpeg("-display_rotation", 90, "-i", folder / "clip.mp4", "-c", "copy", tmp_path / "turned.mov")
    assert_finds_as_in(kiln("run", MODEL, tmp_path / "turned.mov", "--samples", 1)["results"][0], folder / "turned.png")


def test_a_video_that_is_cut_short_is_an_error(folder, tmp_path):
    whole = (folder / "clip.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: (whole.index(b"movi") + whole.index(b"idx1")) // 2])
    done = subprocess.run(
        [KILN, "run", MODEL, tmp_path / "cut.avi", "--json", "--save-video", tmp_path / "out.mp4"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "cut.avi: is damaged or cut short" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cut.avi"]


def test_scaled_decoding_keeps_the_pictures_own_pixels(folder):
    result = kiln("run", MODEL, folder / "large.jpg", "--scaled-decode")["results"][0]
    assert (result["width"], result["height"]) == (1601, 1281)
    assert_finds_as_in(result, folder / "still.png", scale=10)


def test_a_model_compiled_for_nv12_takes_raw_frames(folder, tmp_path):
    model = tmp_path / "nv12.kiln"
    kiln("compile", MODEL, "--precision", "float", "--camera", "nv12", "--yuv", "bt709-full", "-o", model)
    ffmpeg(
        "-i",
        folder / "still.png",
        "-vf",
        "scale=out_color_matrix=bt709:out_range=pc",
        "-pix_fmt",
        "nv12",
        "-f",
        "rawvideo",
        tmp_path / "still.nv12",
    )
    frame, picture = kiln("run", model, tmp_path / "still.nv12", folder / "still.png", "--frame-size", "160x128")[
        "results"
    ]
    np.testing.assert_allclose(frame["detections"][0]["box"], picture["detections"][0]["box"], atol=0.5)
    assert_finds_as_in(frame, folder / "still.png")


def test_memory_does_not_grow_with_the_clip(folder, tmp_path):
    def peak_kilobytes(loops):
        ffmpeg("-stream_loop", loops, "-i", folder / "clip.mp4", "-c", "copy", tmp_path / "long.ts")
        command = [KILN, "run", MODEL, tmp_path / "long.ts", "--threads", "1", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            # The results come last, and are more than a pipe holds.
            os.read(process.stdout.fileno(), 1)
            status = Path(f"/proc/{process.pid}/status").read_text()
            process.communicate()
        return int(re.search(r"RssAnon:\s+(\d+)", status)[1])

    assert peak_kilobytes(60) < peak_kilobytes(12) + 1500


def play(server, clip):
    """Answers one RTSP client, and sends it the clip's H.264 over TCP again and again."""
    with contextlib.suppress(OSError), server.accept()[0] as client, client.makefile("rb") as lines:
        method = b""
        while method != b"PLAY":
            request = b"".join(iter(lambda: lines.readline().strip(b"\r\n"), b""))
            method = request.split()[0]
            body = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n" if method == b"DESCRIBE" else ""
            number = re.search(rb"CSeq: (\d+)", request)[1].decode()
            client.sendall(
                f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\nSession: 1\r\nTransport: RTP/AVP/TCP;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        frame = 0
        for number, unit in enumerate(re.split(b"\0?\0\0\1", clip)[1:] * 40):
            last = unit[0] & 31 in (1, 5)
            client.sendall(
                struct.pack(">cBHBBHII", b"$", 0, 12 + len(unit), 128, 96 + 128 * last, number, 3600 * frame, 1) + unit
            )
            frame += last
            time.sleep(0.01)


@pytest.fixture
def camera(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=play, args=(server, (folder / "clip.h264").read_bytes()), daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}/live"


def test_reads_rtsp_and_keeps_the_password_out_of_results(folder, camera):
    results = kiln("run", MODEL, f"rtsp://viewer:secret@{camera}", "--end", 0.3)["results"]
    assert results[0]["input"] == f"rtsp://{camera}"
    assert_finds_as_in(results[-1], folder / "still.png")


def test_ctrl_c_ends_a_cameras_video_whole(camera, tmp_path):
    with subprocess.Popen(
        [KILN, "run", MODEL, f"rtsp://{camera}", "--save-video", tmp_path / "out.mp4"], stdout=subprocess.PIPE
    ) as process:
        assert b"frame" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 0
    assert kiln("run", MODEL, tmp_path / "out.mp4")["results"]
