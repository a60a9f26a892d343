"""What a command asks for: a new session, or the rest of an interrupted one."""

import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass

from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.protocol.client import Client
from robotd.protocol.commands import Command
from robotd.protocol.sessions import Progress, SessionSpec
from robotd.recording import UNFINISHED
from robotd.workspace.config import Workspace

CANNOT = "Cannot start the session"


@dataclass(frozen=True)
class Plan:
    spec: SessionSpec
    progress: Progress
    twin: bool


def plan_session(
    workspace: Workspace, name: str, policies: list[str], options: Mapping[str, float], twin: bool
) -> Plan:
    given = {"name": name, "attended": sys.stdin.isatty(), **options}
    if policies:
        given["policies"] = [workspace.policy(policy) for policy in policies]
    if workspace.last_run(name):
        return _continued(workspace, name, given, twin)
    if not policies:
        raise RobotdError("Name the policies to evaluate, or with --session one that holds runs.")
    return Plan(check(SessionSpec, {"runs": 10} | given, CANNOT), Progress(), twin)


def _continued(workspace: Workspace, name: str, given: dict[str, object], twin: bool) -> Plan:
    from robotd.recording.recovery import recover
    from robotd.recording.resume import read_progress

    client, folder = Client(workspace.root), workspace.sessions / name
    status = client.send(Command(op="status")) if client.running() else None
    if status and status.session and status.session.active:
        raise RobotdError(f"Session {status.session.name} is still running.")
    recover(folder)
    for _ in range(600 if status else 0):  # a daemon that has just started is recovering it
        if any(folder.glob(f"run-*{UNFINISHED}")):
            time.sleep(0.05)
    header, progress = read_progress(folder, workspace.last_run(name))
    began, taken = header.session, f"sessions/{name} already holds runs"
    if all(progress.counted.get(policy.name, 0) >= began.runs for policy in began.policies):
        raise RobotdError(f"{taken}, and is complete. Choose another --session.")
    spec = check(SessionSpec, dict(began) | given, CANNOT)
    if changed := [key for key, value in began if key != "attended" and value != dict(spec)[key]]:
        raise RobotdError(
            f"{taken}, begun with other {' and '.join(changed)}. Continue it with "
            f"`robotd eval --session {name}` alone, or choose another --session."
        )
    if not header.twin and (twin or (status and status.twin)):
        raise RobotdError(f"{taken} from a real arm, which the twin must not add to.")
    return Plan(spec, progress, header.twin)
