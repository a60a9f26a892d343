"""`robotd doctor`: everything that a session needs, checked without moving the arm."""

import os
import resource
import shutil
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from robotd import priority
from robotd.arm.calibration import Calibration
from robotd.client import Client
from robotd.errors import RobotdError
from robotd.extras import require
from robotd.inference.checkpoint import Checkpoint
from robotd.protocol import JOINTS
from robotd.protocol.commands import Status
from robotd.rescue.own import Skill
from robotd.setup.camera_checks import check_cameras, watch_cameras, watch_stream
from robotd.setup.findings import Finding
from robotd.setup.policy import cameras_of
from robotd.setup.servo_checks import check_leader, check_servos
from robotd.workspace.config import Workspace
from robotd.workspace.hardware import read_calibration, read_rig

SESSION_MB = 5000  # fifty runs of a policy that thinks in time


def examine(root: Path) -> Iterator[Finding]:
    """One thing's failure hides nothing about the others."""
    workspace = Workspace(root)
    if not (yield from _attempt("robotd.toml", lambda: workspace.config, "It reads.")):
        return
    yield from _attempt("skills/rescue.toml", lambda: Skill.of(workspace), "")
    calibration = rig = None
    if arm := (yield from _attempt("arm", lambda: workspace.arm, "")):
        calibration = yield from _attempt(
            "calibration", lambda: read_calibration(workspace), "Every joint was swept."
        )
    if arm and calibration and workspace.path(arm.table).exists():
        rig = yield from _attempt("table", lambda: read_rig(workspace), "It is this arm's.")
    elif calibration:
        yield Finding("note", "table", "It is unmeasured. For rescues, run `robotd calibrate`.")
    client = Client(root)
    try:
        if client.running():
            yield from _check_daemon(status := client.status())
            yield from check_cameras(watch_stream(workspace), None if status.twin else rig)
        elif arm:
            yield from check_cameras(watch_cameras(workspace), rig)
            yield from _check_priority()
            yield from check_servos(str(workspace.path(arm.port)), calibration)
    except RobotdError as error:
        yield Finding("problem", "arm", str(error))
    if workspace.config.leader and not client.running():
        yield check_leader(workspace, workspace.config.leader)
    yield _check_disk(workspace)
    yield from _check_policies(workspace, calibration)


def _attempt[T](
    subject: str, get: Callable[[], T], fine: str
) -> Generator[Finding, None, T | None]:
    try:
        found = get()
    except RobotdError as error:
        yield Finding("problem", subject, str(error))
        return None
    if fine:
        yield Finding("ok", subject, fine)
    return found


def _check_daemon(status: Status) -> Iterator[Finding]:
    if status.phase == "fault":
        yield Finding("problem", "daemon", f"{status.message} Then run `robotd resume`.")
        return
    yield Finding("note", "daemon", "It has the port. For every check of the servos, end it first.")
    for joint, celsius in zip(JOINTS, status.temperature_c, strict=True):
        yield Finding("ok", joint, f"{celsius} °C.")


def _check_priority() -> Iterator[Finding]:
    if sys.platform != "linux" or os.geteuid() == 0:
        return
    if resource.getrlimit(resource.RLIMIT_RTPRIO)[0] in range(priority.REAL_TIME):
        remedy = "Use the systemd unit, or add `$USER - rtprio 10` to /etc/security/limits.conf."
        yield Finding(
            "note", "priority", f"Without real-time priority ticks are less even. {remedy}"
        )


def _check_disk(workspace: Workspace) -> Finding:
    folder = workspace.sessions if workspace.sessions.exists() else workspace.root
    free_mb = shutil.disk_usage(folder).free // 1_000_000
    text, remedy = f"{free_mb / 1000:.1f} GB are free", "Make room, or link sessions/ elsewhere."
    if not os.access(folder, os.W_OK):
        return Finding("problem", "disk", f"You may not write to {folder}. Change its owner.")
    if free_mb < workspace.config.recording.keep_free_mb:
        return Finding("problem", "disk", f"{text}, too little to start a run. {remedy}")
    if free_mb < SESSION_MB:
        return Finding("note", "disk", f"{text}, and fifty runs can take 5 GB. {remedy}")
    return Finding("ok", "disk", f"{text}.")


def _check_policies(workspace: Workspace, calibration: Calibration | None) -> Iterator[Finding]:
    checked = False
    for path in sorted(workspace.root.glob("policies/*.toml")):
        subject = f"policy {path.stem}"
        try:
            file = workspace.policy(str(path)).file
            assert file
            if path.stem == "example" and not workspace.path(file.checkpoint).exists():
                continue
            checked = True
            if file.server:
                require("remote")
                yield Finding(
                    "note", subject, f"It is checked at {file.server} as a session starts."
                )
                continue
            Checkpoint(file.checkpoint, workspace, download=False).fit(
                file, cameras_of(workspace), calibration
            )
            require("inference")
            yield Finding("ok", subject, "It fits this arm and these cameras.")
        except RobotdError as error:
            yield Finding("problem", subject, str(error))
    if not checked:
        yield Finding("note", "policies", "There are none. Run `robotd policy add CHECKPOINT`.")
