"""`robotd policy add`: what a checkpoint's files tell is taken from them, the rest is asked."""

from pathlib import Path

import tomlkit

from robotd.arm.calibration import Calibration
from robotd.errors import RobotdError
from robotd.inference.checkpoint import MODEL_FOLDERS, Checkpoint
from robotd.inference.messages import Load
from robotd.protocol import JOINTS, TICK_HZ
from robotd.protocol.checked import check
from robotd.protocol.injections import TWIN_CAMERAS
from robotd.protocol.lerobot import TUBE_TASK
from robotd.protocol.sessions import PRACTICE, PolicySpec
from robotd.setup.init import Ask
from robotd.workspace.config import CameraConfig, Workspace
from robotd.workspace.hardware import read_calibration

TRAINING_FOLDERS = (*MODEL_FOLDERS, "checkpoints", "last")
_SWEPT = {"drive_mode": 0, "homing_offset": 0, "range_min": 1000, "range_max": 3000}
STAND_IN = Calibration.model_validate(
    {name: {"id": id_, **_SWEPT} for id_, name in enumerate(JOINTS)}
)


def cameras_of(workspace: Workspace) -> list[str]:
    """A workspace without an arm is for the twin."""
    return list(workspace.sizes) if workspace.config.arm or workspace.sizes else [*TWIN_CAMERAS]


def on_its_own(workspace: Workspace, name: str) -> tuple[Load, Checkpoint]:
    """For a machine that may have no arm and no cameras."""
    policy = workspace.policy(name)
    if not ((file := policy.file) and file.checkpoint):
        raise RobotdError(f"{name} names no checkpoint. See `robotd policy add`.")
    checkpoint, usual = Checkpoint(file.checkpoint, workspace), CameraConfig(source=0)
    wanted = [file.cameras.get(each, each) for each in checkpoint.camera_names().values()]
    load = Load(
        workspace=workspace.root,
        policies=[policy],
        seed=0,
        cameras={each: workspace.sizes.get(each, (usual.width, usual.height)) for each in wanted},
        calibration=STAND_IN,
        rig=None,
    )
    return load, checkpoint.fit(file, wanted, None)


def add(
    workspace: Workspace,
    written: str,
    name: str | None,
    task: str | None,
    units: str | None,
    cameras: dict[str, str],
    ask: Ask,
) -> Path:
    name = name or _name_of(workspace.path(written))
    path = workspace.root / "policies" / f"{name}.toml"
    if path.exists() or name == PRACTICE:
        raise RobotdError(f"There is a policy {name} already. Choose another --name.")
    calibration: Calibration | None = read_calibration(workspace) if workspace.config.arm else None
    try:
        checkpoint, have = Checkpoint(written, workspace, download=False), cameras_of(workspace)
        cameras = _match(list(checkpoint.camera_names().values()), have, cameras, ask)
        checkpoint.match_cameras(cameras, have)
        checkpoint.require_files()
        units = units or checkpoint.evident_units(calibration)
        units = units or ask(
            "Were its joints recorded in degrees (LeRobot 0.7's default) or from -100 to 100?",
            ["degrees", "range"],
            "its statistics do not show its units. Add --units degrees if its data was recorded "
            "with use_degrees, as LeRobot 0.7 does by default, or else --units range.",
        )
        task = task or (TUBE_TASK if not checkpoint.reads_task else None)
        task = task or ask(
            "Which task sentence was it trained with?",
            [],
            'it reads its task. Add --task "the sentence that it was trained with".',
        )
        fields = {"version": 1, "checkpoint": written, "task": task, "units": units}
        fields |= {"fps": checkpoint.fps} if checkpoint.fps != TICK_HZ else {}
        fields |= {"cameras": cameras} if cameras else {}
        spec = check(PolicySpec, {"name": name, "file": fields}, "a value is wrong")
        assert spec.file
        checkpoint.check_units(spec.file.units, calibration)
    except RobotdError as error:
        raise RobotdError(f"{written} was not added: {error}") from None
    path.parent.mkdir(exist_ok=True)
    path.write_text(tomlkit.dumps(fields), "utf-8")
    return path


def _name_of(folder: Path) -> str:
    """outputs/v6/checkpoints/020000/pretrained_model is v6-020000."""
    *above, last = [part for part in folder.resolve().parts if part not in TRAINING_FOLDERS]
    return f"{above[-1]}-{last}" if last.isdecimal() and above[1:] else last


def _match(wanted: list[str], have: list[str], given: dict[str, str], ask: Ask) -> dict[str, str]:
    """Never by guessing: with swapped cameras a policy still runs, only badly."""
    matched = dict(given)
    for name in wanted:
        if name not in have and name not in matched:
            free = [each for each in have if each not in wanted and each not in matched.values()]
            if not free or len(wanted) > len(have):
                raise RobotdError(
                    f"it needs the cameras {', '.join(wanted)}, and this workspace has "
                    f"{', '.join(have) or 'none'}. Add the others to robotd.toml."
                )
            how = f"say which of {', '.join(free)} its camera {name} is: --camera {name}={free[0]}"
            matched[name] = ask(f"Which camera is the checkpoint's {name}?", free, f"{how}.")
    return matched
