"""Which runs are training data, which of their frames, and how many times."""

from math import floor
from statistics import median
from typing import Literal

import numpy as np

from robotd.datasets.stills import Mask, spans, still_runs, without
from robotd.protocol import TICK_HZ
from robotd.protocol.sessions import COUNTED, RunResult
from robotd.recording.playback import Recording

Grade = Literal["v1", "v2"]

TYPES = {"expert": "rescue", "human": "correction", "policy": "success"}  # by who finished
HOVER_KEPT_TICKS = TICK_HZ


def episode_type(result: RunResult) -> str:
    alone = (result.outcome, result.finished_by) == ("success", "expert")
    return "demonstration" if alone else TYPES[str(result.finished_by)]


def unfit(result: RunResult) -> str | None:
    """Why a run teaches nothing, if so."""
    if result.finished_by and result.outcome != "fault":
        return None
    if result.outcome not in COUNTED:
        why = str(result.outcome)
    elif result.interrupted:
        why = f"{result.outcome}, and the rescue was interrupted"
    elif result.tries or result.reason:
        why = f"{result.outcome}, and the rescue failed"
    else:
        why = f"{result.outcome}, and nobody rescued it"
    return f"{why}. {result.reason}".strip()


def copies(results: list[RunResult], grade: Grade) -> list[int]:
    """How often each of these runs goes into the dataset."""
    times_s = [result.seconds for result in results if result.finished_by == "policy"]
    usual_s = median(times_s) if times_s else 0.0

    def graded(success: RunResult) -> int:
        if grade == "v1":
            return 3 if success.seconds < usual_s else 2
        return floor(1 + 2 * (success.score or 0) + 0.5)  # round() would take 2.5 down to 2

    return [graded(result) if result.finished_by == "policy" else 1 for result in results]


class Selection:
    """The frames of a run that are kept, and how many each rule took."""

    def __init__(self, run: Recording, whole: bool) -> None:
        self.keep: Mask = np.ones(len(run.frames), bool)
        self.dropped: dict[str, int] = {}
        drivers = np.array([frame.driver for frame in run.frames], str)
        waiting = np.array(["waiting" in frame.flags for frame in run.frames], bool)
        self._drop("housekeeping", drivers == "system")
        if not whole:
            finisher = drivers == run.result.finished_by
            self._drop("before the handover", ~finisher)
            self._drop("earlier tries", ~_last_try(run, finisher) & ~waiting)
        self._drop("waiting for inference", waiting)
        if not whole and run.result.finished_by == "policy":
            # With the waits closed up, so that a pause on both sides of one is a single pause.
            rows = np.flatnonzero(self.keep)
            actions = np.array([run.frames[row].action for row in rows], ndmin=2)
            still = np.zeros_like(self.keep)
            still[rows] = ~without(still_runs(actions, TICK_HZ), len(rows))
            early = hovering(run) & self.keep
            early[np.flatnonzero(early)[-HOVER_KEPT_TICKS:]] = False
            self._drop("in still runs", still)
            self._drop("hovering before the last second", early)

    def _drop(self, reason: str, frames: Mask) -> None:
        self.dropped[reason] = int((self.keep & frames).sum())
        self.keep &= ~frames


def _last_try(run: Recording, finisher: Mask) -> Mask:
    """The finisher's last turn, from the last `try` within it."""
    start, stop = max(spans(finisher), default=(0, 0))
    tries = {event.seq for event in run.events if event.kind == "try"}
    start = max((row for row in range(start, stop) if run.frames[row].seq in tries), default=start)
    return ~without([(start, stop)], len(finisher))


def hovering(run: Recording) -> Mask:
    """The frames that the judge counts as hover."""
    judge, counted = run.judge(), [0.0]
    for senses, _ in run.policy_turn():
        judge.observe(senses.t, 1.0, senses.state, senses.action, senses.holding)
        counted.append(judge.hover_s)  # in frames, as each was given as one second
    # Once the jaws are surely closing, the judge takes back what it counted since they began to.
    standing = np.minimum.accumulate(counted[::-1])[::-1]
    mask = np.zeros(len(run.frames), bool)
    mask[1 : len(counted)] = np.diff(standing) > 0
    return mask
