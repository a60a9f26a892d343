"""New goals a second at the servos while SmolVLA drives, in robotd and in `lerobot-rollout`.

python -m benchmarks.goals outputs/smolvla top.mp4 wrist.mp4
"""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.live import ROBOTD, add_policy, rig
from robotd.arm import registers as reg
from robotd.bench.loop import ROLLOUTS, rollout
from robotd.bench.rig import at_the_servos
from robotd.protocol.injections import Injection
from robotd.recording.reader import read_events, read_frames
from robotd.setup.policy import on_its_own
from robotd.workspace.config import Workspace


def new_per_second(goals, start_t, end_t):
    changed = sum(old != new for (_, old), (t, new) in pairwise(goals) if start_t <= t <= end_t)
    return f"{changed / (end_t - start_t):.1f} new goals a second over {end_t - start_t:.0f} s"


def main(checkpoint, *videos):
    sys.setswitchinterval(0.0002)
    with (
        tempfile.TemporaryDirectory() as folder,
        rig(workspace := Path(folder), table=False) as twin,
    ):
        config = workspace / "robotd.toml"
        for (name, camera), video in zip(twin.config.cameras.items(), videos, strict=True):
            config.write_text(config.read_text().replace(camera.source, str(video)))
            twin.inject(Injection(kind="camera_gone", target=name, seconds=3600))  # to draw nothing
        goals, servos = [], twin.world.servos
        twin.world.wire.on_goals.append(
            lambda: goals.append((time.monotonic(), [servo[reg.GOAL] for servo in servos]))
        )
        add_policy(workspace, "policy", checkpoint)
        options = "--no-rescue", "--runs=1", "--timeout=36", "--session=s"
        loop = at_the_servos(workspace, twin, [*ROBOTD, "eval", "policy", *options])
        run = max(workspace.glob("sessions/s/*.mcap"))
        driving = [frame.t for frame in read_frames(run) if frame.driver == "policy"]
        chunks = [event.data["latency_s"] for event in read_events(run) if event.kind == "chunk"]
        print("robotd", new_per_second(goals, driving[0], driving[-1]), np.median(chunks), loop)
        goals.clear()
        # On a CPU, thinking within the loop and on every thread gives SmolVLA the most new goals.
        tuned = ROLLOUTS["lerobot-rollout, tuned"].items()
        recording = {key: value for key, value in tuned if key.startswith("dataset")}
        _, fitted = on_its_own(here := Workspace(workspace), "policy")
        loop = at_the_servos(workspace, twin, rollout(here.config, fitted, 1, 60, recording))
        print("lerobot-rollout", new_per_second(goals, goals[0][0], goals[-1][0]), loop)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
