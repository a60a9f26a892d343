"""A session's results, for each policy and each run."""

from collections import Counter
from math import sqrt
from pathlib import Path
from statistics import NormalDist, median

from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.sessions import COUNTED, Outcome, RunResult
from robotd.recording import DAMAGED, UNFINISHED
from robotd.recording.reader import read_result
from robotd.recording.recovery import recover


class Summary(BaseModel):
    policy: str
    scripted: bool
    runs: int  # that count: no faults, no aborts
    successes: int
    success_interval: tuple[float, float]  # Wilson, 95 %
    rescues_tried: int
    rescued: int
    median_rescue_s: float | None
    outcomes: dict[Outcome, int]


class Report(BaseModel):
    session: str
    folder: Path
    twin: bool
    policies: list[Summary]
    runs: list[RunResult]
    left_out: list[str]


def wilson(successes: int, runs: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(0.975)
    middle = (successes + z**2 / 2) / (runs + z**2)
    half = z * sqrt(successes * (runs - successes) / max(runs, 1) + z**2 / 4) / (runs + z**2)
    return round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4)


def find_session(sessions: Path, given: str) -> Path:
    """By its name in sessions/, or by its path. A run that a dead daemon left open is closed."""
    for folder in (sessions / given, Path(given)):
        if any(folder.glob("run-*")):
            recover(folder)
            return folder
    names = sorted({path.parent.name for path in sessions.glob("*/run-*")})
    raise RobotdError(f"There is no session {given}. Sessions here: {', '.join(names) or 'none'}.")


def build_report(folder: Path) -> Report:
    runs, left_out = [], []
    for path in folder.glob("run-*.mcap"):
        try:
            runs.append(read_result(path))
        except RobotdError as error:
            left_out.append(str(error))
    for path in folder.glob(f"run-*{UNFINISHED}"):
        left_out.append(f"{path} is still being written.")
    for path in folder.glob(f"run-*{DAMAGED}"):
        left_out.append(f"{path} could be recovered only in part; the original is kept.")
    runs.sort(key=lambda run: run.run)
    names = sorted({run.policy for run in runs})
    return Report(
        session=folder.name,
        folder=folder,
        twin=any(run.twin for run in runs),
        policies=[_summary([run for run in runs if run.policy == name]) for name in names],
        runs=runs,
        left_out=sorted(left_out),
    )


def _summary(runs: list[RunResult]) -> Summary:
    counted = [run for run in runs if run.outcome in COUNTED]
    successes = sum(run.outcome == "success" for run in counted)
    rescue_times = [run.rescue_s for run in counted if run.rescue_s is not None]
    return Summary(
        policy=runs[0].policy,
        scripted=runs[0].scripted,
        runs=len(counted),
        successes=successes,
        success_interval=wilson(successes, len(counted)),
        rescues_tried=sum(bool(run.tries or run.reason) and not run.interrupted for run in counted),
        rescued=len(rescue_times),
        median_rescue_s=round(median(rescue_times), 2) if rescue_times else None,
        outcomes=Counter(run.outcome for run in runs),
    )
