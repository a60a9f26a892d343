"""The two things that are compared: counts, or the runs of a policy."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from robotd.errors import RobotdError
from robotd.stats.rates import Count

if TYPE_CHECKING:  # counts are compared without them
    from robotd.evaluation.results import Results
    from robotd.recording.reader import Overview

MOST_RUNS = 1_000_000

type Pair = tuple["Overview", "Overview"]


@dataclass(frozen=True)
class Side:
    label: str
    count: Count
    runs: list["Overview"] = field(default_factory=list)  # those that count
    results: "Results | None" = None

    @classmethod
    def of(cls, label: str, runs: list["Overview"], results: "Results") -> "Side":
        from robotd.evaluation.results import counted

        runs = counted(runs)
        return cls(label, (sum(map(won, runs)), len(runs)), runs, results)


def find_sides(sessions: Path, given: list[str]) -> tuple[Side, Side]:
    """Each is a count, a session, or SESSION:POLICY. A session may bring both."""
    sides = [side for each in given for side in _sides(sessions, each)]
    if len(sides) != 2:
        found = ", ".join(side.label for side in sides)
        raise RobotdError(
            f"That makes {len(sides)} to compare, not two: {found}. Name two sessions, counts "
            "such as 11/50, or policies as SESSION:POLICY."
        )
    for side in sides:
        if not side.count[1]:
            raise RobotdError(f"{side.label} has no run that counts.")
    if sides[0].runs and sides[1].runs and sides[0].runs[0] == sides[1].runs[0]:
        raise RobotdError(f"{sides[0].label} and {sides[1].label} are the same runs.")
    return sides[0], sides[1]


def _sides(sessions: Path, given: str) -> list[Side]:
    if count := re.fullmatch(
        r"\s*(-?[\d.]{1,12})\s*/\s*(-?[\d.]{1,12})\s*", normalize("NFKC", given)
    ):
        whole = count[1].isdecimal() and count[2].isdecimal()
        if not whole or not int(count[1]) <= int(count[2]) <= MOST_RUNS:
            raise RobotdError(f"{given} is not successes out of at most {MOST_RUNS} runs.")
        return [Side(f"{int(count[1])}/{int(count[2])}", (int(count[1]), int(count[2])))]
    from robotd.evaluation.results import Results
    from robotd.recording.folders import find_session

    session, _, policy = (given, "", "") if Path(given).is_dir() else given.partition(":")
    results = Results.read(find_session(sessions, session))
    if results.blind:
        raise RobotdError(f"Session {session} is blind until it ends. Wait, or cancel it.")
    groups = results.by_policy()
    if not groups or policy not in ("", *groups):
        raise RobotdError(f"{given} has no runs. Policies there: {', '.join(groups) or 'none'}.")
    name = results.folder.name
    return [Side.of(f"{name}:{k}", v, results) for k, v in groups.items() if policy in ("", k)]


def won(run: "Overview") -> bool:
    return run.result.outcome == "success"
