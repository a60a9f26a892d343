"""Dataset commands beside LeRobot's own API, at ten times a session, and `inspect`.

python -m benchmarks.datasets [small large growth inspect] [--codec h264] [--share 0.2]

The inputs have the shape of the published round, with the twin's pictures.
Making them is not timed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from benchmarks.generated import HOME, LOW, Story, published_round
from robotd.datasets import CAMERA, video
from robotd.datasets.crew import silent
from robotd.datasets.dataset import Clip
from robotd.datasets.layout import EXTRA, fresh_layout
from robotd.datasets.manifest import MANIFEST
from robotd.datasets.writer import Piece, write
from robotd.protocol.lerobot import ACTION, STATE
from robotd.recording.playback import read_pictures
from robotd.vision.pictures import decode, encode

ROBOTD = [sys.executable, "-m", "robotd"]
SMALL, LARGE = (160, 120), (640, 480)
# LeRobot's default, and the quickest setting that it offers.
CODECS = {"av1": {"codec": "av1"}, "h264": {"codec": "h264", "preset": "ultrafast"}}
BASE_EPISODES, RESCUE_FRAMES, SUCCESS_FRAMES = 72, 319, 270  # with the base, 50,000 frames
TRIM_EPISODES = 107  # also 50,000


def twin_pictures(folder):
    subprocess.run(
        [*ROBOTD, "demo", "--fast", "--runs=1", "--session=twin"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return list(read_pictures(folder / "sessions/twin/run-001.mcap"))


def scaled(pictures, size):
    def resize(jpeg):
        return encode(cv2.resize(decode(jpeg), size, interpolation=cv2.INTER_AREA))

    made = [{name: resize(jpeg) for name, jpeg in jpegs.items()} for jpegs in pictures]
    return lambda code: made[code % 1000 % len(made)]


def write_base(root, episodes, jpegs, size, codec):
    """Episodes of 470 frames, 39 % of them in a leading, an inner and a trailing still run."""
    info = fresh_layout({}, "degrees", codec).info
    features = {key: feature for key, feature in info.features.items() if key not in EXTRA}
    encoding, clips = video.Encoding.fresh(size, 30, **CODECS[codec]), {}
    root.mkdir()
    for name in jpegs(0):
        features[CAMERA + name] = encoding.feature()
        clips[CAMERA + name] = clip = Clip(root / f"{name}.mp4")
        pixels = (decode(jpegs(number)[name]) for number in range(470))
        video.encode(
            (av.VideoFrame.from_ndarray(each, "bgr24") for each in pixels), encoding, clip.path
        )
    pieces = []
    for episode in range(episodes):
        leading = 40 + episode % 20
        story = Story().stay("human", leading).go("human", 143, LOW).stay("human", 41)
        poses = np.float32(story.go("human", 143, HOME).stay("human", 143 - leading).poses)
        pieces.append(Piece({ACTION: poses, STATE: poses, "task_index": np.zeros(470)}, clips))
    write(
        root, info.model_copy(update={"features": features}), ["pick up the tube"], pieces, silent
    )
    return root


def measure(*command, cache=None):
    """Seconds, the peak of the memory of all its processes in MB, and the JSON that it printed."""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "SVT_LOG": "1"}
    environment = os.environ | offline | ({"HF_DATASETS_CACHE": str(cache)} if cache else {})
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=environment
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.25)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        assert not process.returncode, errors.read().decode()[-3000:]
        return seconds, peak / 1e6, json.loads(output.readlines()[-1])


def frames_in(manifest):
    return sum(row["frames"] for row in manifest["table"])


def side_by_side(folder, jpegs, size, codec, share):
    session = published_round(folder / "session", RESCUE_FRAMES, SUCCESS_FRAMES, share, jpegs=jpegs)
    base = write_base(folder / "base", round(BASE_EPISODES * share), jpegs, size, codec)
    idle = write_base(folder / "idle", round(TRIM_EPISODES * share), jpegs, size, codec)
    for name, given, arguments in (
        ("build", base, [session, "--base", base]),
        ("trim", idle, [idle]),
    ):
        out = folder / name
        ours_s, ours_mb, made = measure(
            *ROBOTD, "dataset", name, *arguments, "--out", out, "--json"
        )
        peer = [sys.executable, "-m", "benchmarks.datasets_peer", given, out / MANIFEST]
        peer_s, _, theirs = measure(*peer, folder / f"peer-{name}", cache=folder / "cache")
        assert theirs["frames"] == frames_in(made)
        frames = frames_in(made) + (sum(made["frames_left_out"].values()) if name == "trim" else 0)
        print(
            f"{name:<6}{size[0]}x{size[1]} {codec:<5}{frames:>7,} frames: "
            f"robotd {ours_s:.1f} s in {ours_mb:.0f} MB; "
            f"LeRobot {peer_s:.1f} s, {peer_s / ours_s:.2f}x; "
            f"without its import {theirs['work_s']:.1f} s, {theirs['work_s'] / ours_s:.2f}x",
            flush=True,
        )


def growth(folder, jpegs, share):
    """A usual session is 50 runs; these are as long as the twin's."""
    sessions = [published_round(folder / "session-0", 105, 270, share, jpegs=jpegs)]
    for number in range(1, 10):
        sessions.append(folder / f"session-{number}")
        shutil.copytree(sessions[0], sessions[-1], copy_function=os.link)
    for times in (1, 10):
        built = folder / f"built-{times}"
        idle = write_base(folder / f"idle-{times}", round(15 * times * share), jpegs, SMALL, "h264")
        commands = {
            "build": [*sessions[:times], "--codec=h264", "--out", built],
            "trim": [idle, "--out", folder / f"trimmed-{times}"],
        }
        for name, arguments in commands.items():
            seconds, peak_mb, made = measure(*ROBOTD, "dataset", name, *arguments, "--json")
            print(
                f"{name:<6}{times:>2}x, {frames_in(made):>6,} frames out: "
                f"{seconds:.1f} s, {peak_mb:.0f} MB",
                flush=True,
            )


def inspect(folder, jpegs, share):
    idle = write_base(folder / "idle", round(TRIM_EPISODES * share), jpegs, SMALL, "h264")
    for extra in ([], ["--plot", folder / "timeline.png"]):
        tries = [measure(*ROBOTD, "dataset", "inspect", idle, "--json", *extra) for _ in range(5)]
        times = ", ".join(f"{seconds:.2f}" for seconds, _, _ in tries)
        print(f"inspect {tries[0][2]['frames']:,} frames{' with --plot' * bool(extra)}: {times} s")


if __name__ == "__main__":
    parts = ["small", "large", "growth", "inspect"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--codec", nargs="+", choices=CODECS, default=["av1"])
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of frames")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pictures = twin_pictures(Path(scratch))
        for part in args.parts or parts:
            size, share = (LARGE, args.share / 10) if part == "large" else (SMALL, args.share)
            jpegs = scaled(pictures, size)
            for codec in args.codec if part in ("small", "large") else [None]:
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    if codec:
                        side_by_side(Path(folder), jpegs, size, codec, share)
                    else:
                        {"growth": growth, "inspect": inspect}[part](Path(folder), jpegs, share)
