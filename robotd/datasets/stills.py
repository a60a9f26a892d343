"""Still runs: stretches in which the commanded joints do not move."""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from robotd.arm import Vector

type Mask = NDArray[np.bool_]
type Span = tuple[int, int]  # frames, without the last

STILL_BELOW = 0.5  # all joints' movement together, from one frame to the next
RUN_S = 1.0  # shorter pauses teach something


def still_frames(actions: Vector, below: float = STILL_BELOW) -> Mask:
    """The first frame is never still, so no episode can be trimmed away whole."""
    still = np.zeros(len(actions), bool)
    still[1:] = np.abs(np.diff(actions, axis=0)).sum(axis=1) < below
    return still


def still_runs(actions: Vector, fps: float) -> list[Span]:
    return [(a, b) for a, b in spans(still_frames(actions)) if b - a >= ceil(RUN_S * fps)]


def spans(mask: Mask) -> list[Span]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def without(cuts: list[Span], length: int) -> Mask:
    keep = np.ones(length, bool)
    for start, stop in cuts:
        keep[start:stop] = False
    return keep


def scattered(cuts: list[Span], length: int, random: np.random.Generator) -> list[Span]:
    """Cuts of the same lengths at random places, again sparing the first frame."""
    sizes = random.permutation(np.array([stop - start for start, stop in cuts], int))
    kept_before = np.sort(random.integers(1, length - sizes.sum(), len(cuts), endpoint=True))
    stops = kept_before + np.cumsum(sizes)
    return list(zip((stops - sizes).tolist(), stops.tolist(), strict=True))
