"""What a command asks for: a new session, or the rest of an interrupted one."""

import secrets
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod

from robotd.client import Client
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.protocol.sessions import PolicySpec, Progress, SessionSpec
from robotd.protocol.settings import Settings
from robotd.recording import UNFINISHED
from robotd.workspace.config import Workspace

CANNOT = "Cannot start the session"
MOST_VALUES = 16


@dataclass(frozen=True)
class Plan:
    spec: SessionSpec
    progress: Progress
    twin: bool


def plan_session(
    workspace: Workspace,
    name: str,
    policies: list[PolicySpec],
    options: Mapping[str, object],
    twin: bool,
) -> Plan:
    """`options` are fields of the spec, and `stop_early`."""
    given = {"name": name, "attended": sys.stdin.isatty(), **options}
    given |= {"policies": policies} if policies else {}
    if workspace.last_run(name):
        return _continued(workspace, name, given, twin)
    if not policies:
        raise RobotdError("Name the policies to evaluate, or with --session one that holds runs.")
    usual = {"runs": 10, "blind": len(policies) > 1, "rescue": not given.get("stages")}
    if (usual | given)["blind"] and "seed" not in given:  # or the order could be learnt
        given["order_seed"] = 1 + secrets.randbelow(2**31)
    return Plan(_spec(usual | given), Progress(), twin)


def sweep_arms(lists: Mapping[str, str]) -> list[PolicySpec]:
    """The expert, once for each combination. It gets one try, as a second would hide a slip."""
    values = {key: text.strip(", ").split(",") for key, text in lists.items()}
    if prod(map(len, values.values())) > MOST_VALUES:
        raise RobotdError(f"A sweep takes at most {MOST_VALUES} values or combinations.")
    if idle := [key for key in values if key in Settings().select("watcher")]:
        raise RobotdError(f"{idle[0]} does nothing while the expert drives. See `robotd replay`.")
    arms = []
    for chosen in product(*values.values()):
        every = Settings().changed(dict(zip(values, chosen, strict=True))).flat()
        settings = {key: every[key] for key in values}
        name = "+".join(f"{key.partition('.')[2]}_{value:g}" for key, value in settings.items())
        arms.append({"name": name, "expert": True, "settings": {"grip.tries": 1} | settings})
    if len({arm["name"] for arm in arms}) < len(arms):
        raise RobotdError("A value is given twice. Decimals take a point, as in 1.5,4,8.")
    return [check(PolicySpec, arm, CANNOT) for arm in arms]


def _spec(fields: dict[str, object]) -> SessionSpec:
    stop_early = fields.pop("stop_early", False)
    spec = check(SessionSpec, fields, CANNOT)
    changes: dict[str, object] = {"attended": True} if spec.stages else {}  # someone must grade
    if stop_early:
        from robotd.stats.sequential import MOST_PAIRS, bar

        if spec.runs > MOST_PAIRS:
            raise RobotdError(f"--stop-early takes at most {MOST_PAIRS} --runs.")
        changes["stop_at"] = bar(spec.runs)
    return check(SessionSpec, dict(spec) | changes, CANNOT)


def _continued(workspace: Workspace, name: str, given: dict[str, object], twin: bool) -> Plan:
    from robotd.control.tally import Tally
    from robotd.recording.recovery import recover
    from robotd.recording.resume import read_progress

    client, folder = Client(workspace.root), workspace.sessions / name
    status = client.status() if client.running() else None
    if status and status.session and status.session.active:
        raise RobotdError(f"Session {status.session.name} is still running.")
    recover(folder)
    for _ in range(600 if status else 0):  # a daemon that has just started is recovering it
        if any(folder.glob(f"run-*{UNFINISHED}")):
            time.sleep(0.05)
    header, progress = read_progress(folder, workspace.last_run(name))
    began, taken = header.session, f"sessions/{name} already holds runs"
    if Tally(began, progress.record).complete:
        raise RobotdError(f"{taken}, and is complete. Choose another --session.")
    spec = _spec(dict(began) | given)
    if changed := [key for key, value in began if key != "attended" and value != dict(spec)[key]]:
        raise RobotdError(
            f"{taken}, begun with other {' and '.join(changed)}. Continue it with "
            f"`robotd eval --session {name}` alone, or choose another --session."
        )
    if not header.twin and (twin or (status and status.twin)):
        raise RobotdError(f"{taken} from a real arm, which the twin must not add to.")
    return Plan(spec, progress, header.twin)
