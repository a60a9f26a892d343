"""How much of a dataset is standing still, and how it was timed. From the tables alone."""

from pathlib import Path
from statistics import median
from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel

from robotd.datasets.dataset import Dataset, numbers, reading
from robotd.datasets.stills import Span, spans, still_frames, still_runs
from robotd.protocol.lerobot import ACTION

Place = Literal["leading", "trailing", "inner"]
PLACES: tuple[Place, ...] = get_args(Place)

STRICT_BELOW = 0.1
LONG_S = 4.0  # what the watcher would call a stall
TIMER_WITHIN = 0.06  # of the longest episode; real recorders on a timer vary by up to 5.3 %


class Runs(BaseModel):
    frames: int
    share: float
    runs: int
    median: float | None  # frames
    longest: int
    long_runs: int  # of 4 s or more


class Lengths(BaseModel):
    shortest: int
    median: float
    longest: int
    std: float
    at_longest: int  # episodes within 6 % of the longest
    fixed_timer: bool


class Timeline(BaseModel):
    episode: int
    frames: int
    still: list[Span]
    runs: list[tuple[Place, int, int]]


class Inspection(BaseModel):
    path: Path
    version: str
    fps: float
    episodes: int
    frames: int
    still: int
    still_share: float
    strictly_still: int  # at a threshold of 0.1
    strictly_still_share: float
    leading: int
    trailing: int
    inner: int
    runs: dict[Place, Runs]
    lengths: Lengths | None
    clock_deviation_s: float
    non_finite: int  # frames whose action or timestamp is not a number
    timelines: list[Timeline]


def inspect(dataset: Dataset) -> Inspection:
    fps, timelines = dataset.info.fps, []
    strictly = non_finite = 0
    deviation_s = 0.0
    for episode, rows in dataset.rows(ACTION, "timestamp").items():
        with reading(dataset.root / "data"):
            actions, length = numbers(rows, ACTION), len(rows)
            off_s = np.abs(numbers(rows, "timestamp") - numbers(rows, "frame_index") / fps)
        with np.errstate(invalid="ignore"):
            runs = [(_place(*run, length), *run) for run in still_runs(actions, fps)]
            still = spans(still_frames(actions))
            strictly += int(still_frames(actions, STRICT_BELOW).sum())
        timelines.append(Timeline(episode=episode, frames=length, still=still, runs=runs))
        deviation_s = off_s.max(initial=deviation_s, where=np.isfinite(off_s))
        non_finite += int((~np.isfinite(np.hstack([actions, off_s]))).any(axis=1).sum())

    frames = sum(line.frames for line in timelines)
    stills = sum(stop - start for line in timelines for start, stop in line.still)
    by_place = {place: _runs(timelines, place, frames, fps) for place in PLACES}
    return Inspection(
        path=dataset.root,
        version=dataset.info.codebase_version,
        fps=fps,
        episodes=len(timelines),
        frames=frames,
        still=stills,
        still_share=stills / max(frames, 1),
        strictly_still=strictly,
        strictly_still_share=strictly / max(frames, 1),
        leading=by_place["leading"].frames,
        trailing=by_place["trailing"].frames,
        inner=by_place["inner"].frames,
        runs=by_place,
        lengths=_lengths([line.frames for line in timelines]) if timelines else None,
        clock_deviation_s=deviation_s,
        non_finite=non_finite,
        timelines=timelines,
    )


def _place(start: int, stop: int, length: int) -> Place:
    return "leading" if start == 1 else "trailing" if stop == length else "inner"


def _runs(timelines: list[Timeline], place: Place, frames: int, fps: float) -> Runs:
    sizes = [stop - start for line in timelines for at, start, stop in line.runs if at == place]
    return Runs(
        frames=sum(sizes),
        share=sum(sizes) / max(frames, 1),
        runs=len(sizes),
        median=median(sizes) if sizes else None,
        longest=max(sizes, default=0),
        long_runs=sum(size >= LONG_S * fps for size in sizes),
    )


def _lengths(lengths: list[int]) -> Lengths:
    """A timer caps the length, and an operator may still end some episodes before it does."""
    longest = max(lengths)
    at_longest = sum(length >= (1 - TIMER_WITHIN) * longest for length in lengths)
    return Lengths(
        shortest=min(lengths),
        median=median(lengths),
        longest=longest,
        std=float(np.std(lengths)),
        at_longest=at_longest,
        fixed_timer=at_longest >= max(3, len(lengths) / 2),
    )
