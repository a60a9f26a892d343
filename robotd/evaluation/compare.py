"""Is one success rate higher than another, and was the comparison fair?"""

from typing import Literal

from pydantic import BaseModel

from robotd.evaluation.fairness import doubts
from robotd.evaluation.sides import Pair, Side, won
from robotd.stats import rates, sequential
from robotd.stats.rates import Count, Interval

PAIRED_SHARE = 0.9  # of the runs must have a partner
WORTH_FINDING = 0.1  # the difference to plan for where none was seen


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


def compare(a: Side, b: Side) -> Comparison:
    pairs = _pairs(a, b)
    games = [(won(first), won(second)) for first, second in pairs]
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
        flags=list(doubts(a, b, pairs, _together(a, b))),
    )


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
