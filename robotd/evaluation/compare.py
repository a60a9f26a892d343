"""Is one success rate higher than another, and was the comparison fair?"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from unicodedata import normalize

from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.stats import rates, sequential
from robotd.stats.rates import Count, Interval

if TYPE_CHECKING:  # counts are compared without them
    from robotd.evaluation.results import Results
    from robotd.recording.reader import Overview

MOST_RUNS = 1_000_000
PAIRED_SHARE = 0.9  # of the runs must have a partner
WORTH_FINDING = 0.1  # the difference to plan for where none was seen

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
        return cls(label, (sum(map(_won, runs)), len(runs)), runs, results)


class Comparison(BaseModel):
    names: tuple[str, str]
    counts: tuple[Count, Count]
    intervals: tuple[Interval, Interval]  # Wilson, 95 %
    difference: float  # the first's rate less the second's
    difference_interval: Interval
    p_value: float
    test: Literal["fisher", "mcnemar", "sequential"]
    paired: bool
    pairs: int
    only: tuple[int, int] | None  # the pairs that only the first won, and only the second
    better: str | None
    verdict: str
    runs_needed: int | None  # of each, in a new session, if this did not settle it
    flags: list[str]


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


def compare(a: Side, b: Side) -> Comparison:
    pairs = _pairs(a, b)
    games = [(_won(first), _won(second)) for first, second in pairs]
    wins, losses, both = (
        games.count(game) for game in ((True, False), (False, True), (True, True))
    )
    count_a, count_b = a.count, b.count
    if pairs:
        count_a, count_b = (wins + both, len(pairs)), (losses + both, len(pairs))
    spec = a.results.spec if a.results and _together(a, b) else None
    test: Literal["fisher", "mcnemar", "sequential"]
    if pairs and spec and spec.stop_at:
        test, p_value = "sequential", sequential.chance(sequential.strongest(games), spec.runs)
        interval = sequential.interval(wins, losses, len(pairs) - wins - losses, spec.stop_at)
    elif pairs:
        test, p_value = "mcnemar", rates.mcnemar(wins, losses)
        interval = rates.newcombe(count_a, count_b, both)
    else:
        test, p_value = "fisher", rates.fisher(count_a, count_b)
        interval = rates.newcombe(count_a, count_b)

    rate_a, rate_b = count_a[0] / count_a[1], count_b[0] / count_b[1]
    better = needed = None
    if p_value <= sequential.ALPHA and rate_a != rate_b:
        better, worse = (a.label, b.label) if rate_a > rate_b else (b.label, a.label)
        verdict = f"{better} is better than {worse}."
    else:
        interval = min(interval[0], 0), max(interval[1], 0)  # the test is exact, and it is not
        if rate_a != rate_b:
            needed = rates.runs_needed(
                rate_a, rate_b, (wins + losses) / len(pairs) if pairs else None
            )
            aim = "If these are the true rates"
        else:
            needed = rates.runs_needed(low := min(rate_a, 1 - WORTH_FINDING), low + WORTH_FINDING)
            aim = f"If they differ by {100 * WORTH_FINDING:.0f} points"
        verdict = (
            f"No difference is established: this could be chance. {aim}, a new session of about "
            f"{needed} runs each would show it four times in five."
        )
    flags = []
    if a.runs or b.runs:
        from robotd.evaluation.fairness import doubts

        flags = list(doubts(a, b, pairs, _together(a, b)))
    return Comparison(
        names=(a.label, b.label),
        counts=(a.count, b.count),
        intervals=(rates.wilson(*a.count), rates.wilson(*b.count)),
        difference=round(rate_a - rate_b, 4),
        difference_interval=(round(interval[0], 4), round(interval[1], 4)),
        p_value=p_value,
        test=test,
        paired=bool(pairs),
        pairs=len(pairs),
        only=(wins, losses) if pairs else None,
        better=better,
        verdict=verdict,
        runs_needed=needed,
        flags=flags,
    )


def _won(run: "Overview") -> bool:
    return run.result.outcome == "success"


def _together(a: Side, b: Side) -> bool:
    return bool(a.results and b.results and a.results.folder.samefile(b.results.folder))


def _pairs(a: Side, b: Side) -> list[Pair]:
    """By round: within a session, or where the expert laid the tube out from the same seed."""
    if not (a.runs and b.runs):
        return []
    plans = [
        (header.session.rescue, header.session.seed, header.table and header.table["area"])
        for header in (a.runs[0].header, b.runs[0].header)
    ]
    together = _together(a, b)
    if not (together or (plans[0] == plans[1] and plans[0][0])):
        return []
    first, second = ({run.result.round: run for run in side.runs[::-1]} for side in (a, b))
    pairs = [(first[key], second[key]) for key in sorted(filter(None, first.keys() & second))]
    spare = max(len(a.runs), len(b.runs)) - len(pairs)
    enough = len(pairs) >= PAIRED_SHARE * (len(pairs) + spare) or (together and spare <= 1)
    stops_early = together and a.runs[0].header.session.stop_at  # no other test would hold
    return pairs if enough or stops_early else []
