"""A twin in this process that other programs take for a real rig, and what its servos receive."""

import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import tomlkit
from pydantic import BaseModel

from robotd.daemon.twin_survey import twin_rig
from robotd.errors import RobotdError
from robotd.twin.process import LiveTwin
from robotd.twin.variation import Variation

WEIGH_EVERY_S = 3.0  # seldom, because looking holds the twin up


class AtTheServos(BaseModel):
    seconds: float  # from the first goal to the last
    first_goal_s: float  # after the launch
    rate_hz: float
    p50_interval_ms: float
    p99_interval_ms: float
    worst_interval_ms: float
    control_mb: int  # the process that has the port
    total_mb: int  # all of the program's


@contextmanager
def twin_as_rig(workspace: Path, seed: int = 0, table: bool = True) -> Iterator[LiveTwin]:
    """The workspace knows it only as a port, two cameras and calibration."""
    twin = LiveTwin(seed, workspace, twin_rig(Variation.draw(seed)) if table else None)
    devices = twin.config.model_dump(include={"arm", "cameras"})
    (workspace / "robotd.toml").write_text(tomlkit.dumps(devices), "utf-8")
    (thread := threading.Thread(target=twin.serve)).start()
    try:
        yield twin
    finally:
        twin.closing.set()
        thread.join()


def at_the_servos(workspace: Path, twin: LiveTwin, command: Sequence[str]) -> AtTheServos:
    """Runs the command to its end, and times its goals as they arrive."""
    goals: list[float] = []
    twin.world.wire.on_goals.append(note := lambda: goals.append(time.monotonic()))
    log, launched, control_mb, total_mb = workspace / "bench.log", time.monotonic(), 0, 0
    with (
        log.open("wb") as output,
        psutil.Popen(
            command, cwd=workspace, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process,
        ExitStack() as stack,
    ):
        stack.callback(_end, process)
        while process.poll() is None:
            with suppress(psutil.Error):
                control, total = _weigh(process)
                control_mb, total_mb = max(control_mb, control), max(total_mb, total)
            with suppress(psutil.TimeoutExpired):
                process.wait(WEIGH_EVERY_S)
    twin.world.wire.on_goals.remove(note)
    if process.returncode or len(goals) < 3:
        raise RobotdError("\n".join(log.read_text(errors="replace").strip().splitlines()[-3:]))
    return timed(goals, launched, control_mb, total_mb)


def timed(goals: Sequence[float], launched: float, control_mb: int, total_mb: int) -> AtTheServos:
    intervals_ms = 1000 * np.diff(goals)
    p50, p99, worst = np.percentile(intervals_ms, [50, 99, 100]).round(1)
    return AtTheServos(
        seconds=round(goals[-1] - goals[0], 1),
        first_goal_s=round(goals[0] - launched, 1),
        rate_hz=round(1000 / intervals_ms.mean(), 2),
        p50_interval_ms=p50,
        p99_interval_ms=p99,
        worst_interval_ms=worst,
        control_mb=control_mb,
        total_mb=total_mb,
    )


def _end(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.terminate()


def _weigh(process: psutil.Process) -> tuple[int, int]:
    family = {each: each.memory_info().rss // 10**6 for each in [process, *process.children(True)]}
    daemon = next((each for each in family if "robotd.daemon.main" in each.cmdline()), process)
    return family[daemon], sum(family.values())
