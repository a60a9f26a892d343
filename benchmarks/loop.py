"""The control loop as the servos see it, while `robotd eval` thinks and records.

The twin runs in this process and is given to robotd like a real rig, through robotd.toml.

python -m benchmarks.loop outputs/smolvla --runs 3
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from robotd.daemon.lockstep import twin_rig
from robotd.protocol.injections import Injection
from robotd.recording.reader import read_events, read_frames
from robotd.twin.process import LiveTwin
from robotd.twin.variation import Variation


@contextmanager
def rig(workspace, seed=0, table=True, more="", videos=()):
    """A live twin, and a workspace that knows it only as a port, two cameras and calibration."""
    twin = LiveTwin(seed, workspace, twin_rig(Variation.draw(seed)) if table else None)
    arm = twin.config.arm
    lines = ["[arm]", f'port = "{arm.port}"', f'calibration = "{arm.calibration}"']
    lines += [f'table = "{arm.table}"'] if table else []
    for index, (name, camera) in enumerate(twin.config.cameras.items()):
        lines += [f"[cameras.{name}]", f'source = "{videos[index] if videos else camera.source}"']
        if videos:  # so the twin draws nothing
            twin.inject(Injection(kind="camera_gone", target=name, seconds=3600))
    (workspace / "robotd.toml").write_text("\n".join([*lines, more]))
    thread = threading.Thread(target=twin.serve)
    thread.start()
    try:
        yield twin
    finally:
        twin.closing.set()
        thread.join()


def add_policy(workspace, name, checkpoint, units="degrees", more=""):
    (workspace / "policies").mkdir(exist_ok=True)
    text = f'checkpoint = "{checkpoint}"\ntask = "pick up the tube"\nunits = "{units}"\n{more}'
    (workspace / "policies" / f"{name}.toml").write_text(text)


def peak_kb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def measure(workspace, twin, command):
    """When each goal arrived, from launch, and the peak memory of each module that ran."""
    goals, peak_mb = [], {}
    twin.world.wire.on_goals.append(lambda: goals.append(time.monotonic()))
    launched = time.monotonic()
    process = subprocess.Popen(command, cwd=workspace, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while process.poll() is None:
        time.sleep(5)  # seldom, because looking holds up the twin in this process
        with suppress(psutil.Error, OSError, IndexError):
            peak_mb["main"] = round(peak_kb(process.pid) / 1000)
            for child in psutil.Process(process.pid).children(recursive=True):
                name, megabytes = child.cmdline()[3], round(peak_kb(child.pid) / 1000)
                peak_mb[name] = megabytes
    if process.returncode:
        sys.exit(f"{command} failed")
    return np.array(goals) - launched, peak_mb


def at_the_servos(goals, peak_mb):
    intervals_ms = 1000 * np.diff(goals)
    return {
        "seconds": round(goals[-1] - goals[0]),
        "first_goal_s": round(goals[0], 2),
        "rate_hz": round(1000 / intervals_ms.mean(), 3),
        "interval_ms_p50_p99_max": np.percentile(intervals_ms, [50, 99, 100]).round(2).tolist(),
        "peak_mb": peak_mb,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--peer", action="store_true", help="then run lerobot-rollout likewise")
    parser.add_argument("--as-user", action="store_true", help="deny robotd real-time priority")
    args, options = parser.parse_known_args()  # the rest is for robotd eval
    sys.setswitchinterval(0.0002)
    with tempfile.TemporaryDirectory() as folder, rig(workspace := Path(folder)) as twin:
        add_policy(workspace, "policy", args.checkpoint.resolve())
        command = [sys.executable, "-m", "robotd", "eval", "policy", "--session", "s"]
        if args.as_user:
            command = ["setpriv", "--bounding-set", "-sys_nice", *command]
        goals, peak_mb = measure(workspace, twin, command + options)
        runs = sorted(workspace.glob("sessions/s/*.mcap"))
        frames = [list(read_frames(run)) for run in runs]
        events = [event for run in runs for event in read_events(run)]
        if args.peer:
            peer = [
                sys.executable,
                "-P",
                str(Path(__file__).with_name("peer.py")),
                args.checkpoint.resolve(),
            ]
            print("lerobot-rollout", json.dumps(at_the_servos(*measure(workspace, twin, peer))))
    latencies = [event.data["latency_s"] for event in events if event.kind == "chunk"]
    driving = [frame for run in frames for frame in run if frame.driver == "policy"]
    figures = at_the_servos(goals, peak_mb) | {
        "between_recordings_s": [round(b[0].t - a[-1].t, 2) for a, b in pairwise(frames)],
        "chunk_s_p50_max": np.percentile(latencies, [50, 100]).round(2).tolist(),
        "waiting_share": round(np.mean(["waiting" in frame.flags for frame in driving]), 3),
        "old_picture_share": round(np.mean(["old_picture" in frame.flags for frame in driving]), 3),
        "results": [event.data for event in events if event.kind == "result"],
    }
    print("robotd", json.dumps(figures))


if __name__ == "__main__":
    main()
