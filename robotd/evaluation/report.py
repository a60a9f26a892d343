"""A session's results, for each policy and each run."""

from collections import Counter
from pathlib import Path
from statistics import median

from pydantic import BaseModel

from robotd.evaluation.compare import Comparison, compare
from robotd.evaluation.results import Results, counted
from robotd.evaluation.sides import Side
from robotd.protocol.sessions import HIDDEN, Outcome, RunResult
from robotd.recording.reader import Digest, Overview
from robotd.stats.rates import Interval, wilson


class Row(Digest, RunResult):
    """One run."""


class Rate(BaseModel):
    count: int
    of: int
    interval: Interval  # Wilson, 95 %

    @classmethod
    def among(cls, happened: list[bool]) -> "Rate":
        count, of = sum(happened), len(happened)
        return cls(count=count, of=of, interval=wilson(count, of))


class Summary(BaseModel):
    policy: str
    scripted: bool
    expert: bool  # it drove alone
    settings: dict[str, float]  # that were its own
    runs: int  # that count: no faults, no aborts
    successes: int
    success_interval: Interval
    rescues_tried: int
    rescued: int
    rescue_interval: Interval
    by_human: int  # of the rescued
    median_rescue_s: float | None  # the expert's
    outcomes: dict[Outcome, int]
    stages: dict[str, Rate]
    median_success_s: float | None
    median_hover_s: float | None
    stalls_without_close: int
    marked: int


class LoopHealth(BaseModel):
    frames: int
    rate_hz: float
    worst_p99_ms: float  # of any run
    worst_interval_ms: float
    flagged: dict[str, int]


class Report(BaseModel):
    session: str
    folder: Path
    twin: bool
    blind: bool  # it is still running, and every policy is called "hidden"
    policies: list[Summary]
    comparison: Comparison | None  # of exactly two
    loop: LoopHealth
    runs: list[Row]
    left_out: list[str]


def build_report(results: Results) -> Report:
    groups = results.by_policy()
    sides = [Side.of(name, runs, results) for name, runs in groups.items()]
    comparable = len(sides) == 2 and all(side.count[1] for side in sides)
    return Report(
        session=results.folder.name,
        folder=results.folder,
        twin=any(run.result.twin for run in results.runs),
        blind=results.blind,
        policies=[summarise(runs) for runs in groups.values()],
        comparison=compare(*sides) if comparable else None,
        loop=_health([run.digest for run in results.runs]),
        runs=[Row(**dict(run.result), **dict(run.digest)) for run in results.runs],
        left_out=results.left_out,
    )


def summarise(overviews: list[Overview]) -> Summary:
    first, policy = overviews[0].result, overviews[0].header.policy
    runs = [run.result for run in counted(overviews)]
    unaided = Rate.among([run.outcome == "success" for run in runs])
    helped = [run for run in runs if _was_helped(run, policy.expert)]
    rescued = Rate.among([run.finished_by is not None for run in helped])
    staged = [run.stages for run in runs if run.stages]
    names = dict.fromkeys(name for stages in staged for name in stages)
    return Summary(
        policy=first.policy,
        scripted=first.scripted,
        expert=policy.expert and first.policy != HIDDEN,
        settings={} if first.policy == HIDDEN else policy.settings,
        runs=unaided.of,
        successes=unaided.count,
        success_interval=unaided.interval,
        rescues_tried=rescued.of,
        rescued=rescued.count,
        rescue_interval=rescued.interval,
        by_human=sum(run.finished_by == "human" for run in helped),
        median_rescue_s=_median([run.rescue_s for run in runs if run.finished_by == "expert"]),
        outcomes=Counter(run.result.outcome for run in overviews),
        stages={name: Rate.among([each.get(name, False) for each in staged]) for name in names},
        median_success_s=_median([run.seconds for run in runs if run.finished_by == "policy"]),
        median_hover_s=_median([run.hover_s for run in runs]),
        stalls_without_close=sum(run.outcome == "stall" and run.closed is False for run in runs),
        marked=sum(bool(run.result.marks) for run in overviews),
    )


def _was_helped(run: RunResult, alone: bool) -> bool:
    tried = run.corrected or (not alone and bool(run.tries or run.reason))
    return run.outcome != "success" and (bool(run.finished_by) or (tried and not run.interrupted))


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(median(known), 2) if known else None


def _health(digests: list[Digest]) -> LoopHealth:
    intervals = sum(max(each.frames - 1, 0) for each in digests)
    total_ms = sum(each.mean_interval_ms * max(each.frames - 1, 0) for each in digests)
    return LoopHealth(
        frames=sum(each.frames for each in digests),
        rate_hz=round(1000 * intervals / total_ms, 2) if total_ms else 0.0,
        worst_p99_ms=max((each.p99_interval_ms for each in digests), default=0.0),
        worst_interval_ms=max((each.worst_interval_ms for each in digests), default=0.0),
        flagged=sum((Counter(each.flagged) for each in digests), Counter()),
    )
