"""`robotd bench`: robotd and `lerobot-rollout` in turn, with one policy on one twin's bus."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from math import ceil
from pathlib import Path

import tomlkit
from pydantic import BaseModel

from robotd.bench.rig import AtTheServos, at_the_servos, twin_as_rig
from robotd.errors import RobotdError
from robotd.extras import lacking, require
from robotd.inference.checkpoint import Checkpoint
from robotd.protocol import TICK_HZ
from robotd.protocol.injections import TWIN_CAMERAS
from robotd.protocol.lerobot import TUBE_TASK
from robotd.protocol.sessions import PRACTICE, PolicyFile
from robotd.twin.scene import SIZE
from robotd.workspace.config import Config, Workspace

RUN_S = 10
MODULE = [sys.executable, "-P", "-m"]
ROLLOUTS = {
    "lerobot-rollout": {},
    # Its best on a CPU: thinking and encoding in the background, on one thread each.
    "lerobot-rollout, tuned": {
        "inference.type": "rtc",
        "inference.rtc.enabled": "false",
        "inference.queue_threshold": "60",
        "inference.action_starvation_grace_s": "30",
        "inference.max_observation_age_s": "60",
        "dataset.streaming_encoding": "true",
        "dataset.encoder_threads": "1",
        "dataset.rgb_encoder.vcodec": "h264",
        "dataset.rgb_encoder.preset": "ultrafast",
    },
}


class Loops(BaseModel):
    policy: str
    programs: dict[str, AtTheServos] = {}
    notes: list[str] = []


def measure(
    workspace: Workspace, policy: str | None, seconds: float, tell: Callable[[str], None]
) -> Loops:
    """Nothing here touches the workspace's arm, cameras or sessions."""
    sys.setswitchinterval(0.0002)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        label, checkpoint = _choose(workspace, policy, root)
        found = Loops(policy=label)
        with twin_as_rig(root) as twin:
            runs = ceil(seconds / RUN_S)
            options = f"--runs={runs}", f"--timeout={seconds / runs}"
            name = "bench" if checkpoint else PRACTICE
            commands = {"robotd": [*MODULE, "robotd", "eval", name, *options]}
            if missing := lacking("lerobot") or (not checkpoint and "It needs a checkpoint."):
                found.notes.append(f"lerobot-rollout did not run. {missing}")
            elif checkpoint:
                for program, tuning in ROLLOUTS.items():
                    commands[program] = rollout(twin.config, checkpoint, runs, seconds, tuning)
            for program, command in commands.items():
                tell(f"Timing {program}...")
                try:
                    found.programs[program] = at_the_servos(root, twin, command)
                except RobotdError as error:
                    if program == "robotd":
                        raise
                    found.notes.append(f"{program} failed: {error}")
    return found


def rollout(
    rig: Config, checkpoint: Checkpoint, runs: int, seconds: float, tuning: dict[str, str]
) -> list[str]:
    """The command that has LeRobot drive and record as `robotd eval` does."""
    assert rig.arm
    cameras, sources = {}, []
    for index, (key, (camera, size)) in enumerate(checkpoint.cameras.items()):
        shape = dict(zip(("width", "height"), size or SIZE, strict=True))
        opencv = {"type": "opencv", "index_or_path": index, "fps": TICK_HZ, **shape}
        cameras[checkpoint.camera_names()[key]] = opencv
        sources.append(rig.cameras[camera].source)
    options = {
        "strategy.type": "episodic",
        "policy.path": checkpoint.folder,
        "rename_map": json.dumps(checkpoint.renames),
        "robot.type": "so101_follower",
        "robot.port": rig.arm.port,
        "robot.id": Path(rig.arm.calibration).stem,
        "robot.calibration_dir": Path(rig.arm.calibration).parent,
        "robot.use_degrees": str(checkpoint.file.units == "degrees").lower(),
        "robot.cameras": json.dumps(cameras),
        "play_sounds": "false",
        "dataset.repo_id": "local/rollout_bench",
        "dataset.root": f"rollout-{len(tuning)}",
        "dataset.push_to_hub": "false",
        "dataset.single_task": checkpoint.file.task,
        "dataset.num_episodes": runs,
        "dataset.episode_time_s": seconds / runs,
        "dataset.reset_time_s": 0,
    }
    words = [f"--{key}={value}" for key, value in (options | tuning).items()]
    threads = ["env", "OMP_NUM_THREADS=1"] if "inference.type" in tuning else []
    return [*threads, *MODULE, "robotd.bench.rollout", json.dumps(sources), *words]


def _choose(workspace: Workspace, policy: str | None, root: Path) -> tuple[str, Checkpoint | None]:
    """Writes its file under `root`."""
    if policy == PRACTICE or (policy is None and lacking("inference")):
        return f"{PRACTICE} (scripted)", None
    require("inference")
    if policy is None:
        # In a process of its own, which keeps torch out of the twin's.
        subprocess.run([*MODULE, "robotd.bench.untrained", "act", root / "act"], check=True)
        file = PolicyFile(checkpoint=str(root / "act"), task=TUBE_TASK, units="degrees")
    elif not ((named := workspace.policy(policy).file) and named.checkpoint):
        raise RobotdError(f"{policy} names no checkpoint. See `robotd policy add`.")
    else:
        file = named
    checkpoint = Checkpoint(file.checkpoint, workspace).fit(file, [*TWIN_CAMERAS], None)
    fields = file.model_dump(exclude={"server", "deployment"}) | {"fps": checkpoint.fps}
    (root / "policies").mkdir()
    text = tomlkit.dumps(fields | {"checkpoint": str(checkpoint.folder)})
    (root / "policies" / "bench.toml").write_text(text, "utf-8")
    return policy or "an untrained, full-size ACT", checkpoint
