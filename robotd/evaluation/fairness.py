"""What differed between two sides of a comparison besides what was compared."""

from collections.abc import Iterator
from math import dist, isclose, remainder
from statistics import median
from typing import TYPE_CHECKING

from robotd.evaluation.sides import Pair, Side
from robotd.stats.sequential import ALPHA

if TYPE_CHECKING:
    from robotd.recording.reader import Overview

# Ratios. A camera's automatic exposure and white balance hide most of a change of light.
LIGHT = {"brightness": 1.1, "warmth": 1.06}
APART_M, APART_DEG = 0.03, 35.0
TRAINED_ALIKE = 0.05


def doubts(a: Side, b: Side, pairs: list[Pair], together: bool) -> Iterator[str]:
    if a.runs and b.runs:
        if not together:
            yield "They were not interleaved, so whatever changed between the sessions counts too."
        yield from _light(a, b)
        yield from _settings(a, b)
        yield from _training(a, b)
    if pairs and (spare := len(a.runs) + len(b.runs) - 2 * len(pairs)):
        yield f"Runs without a partner, left out of the difference and its test: {spare}."
    if apart := sum(_lay_apart(*pair) for pair in pairs):
        yield f"In {apart} of {len(pairs)} pairs the tube did not lie at the same pose."
    for side in (a, b):
        if seeing := sum(any(not mark.blind for mark in run.result.marks) for run in side.runs):
            yield f"Runs of {side.label} that were marked with its name in view: {seeing}."
        if side.runs and side.runs[0].header.session.stop_at and not together:
            yield f"{side.label} could stop early, which this test does not allow for."
        if side.results and side.results.left_out and not (together and side is b):
            yield f"Files left out of {side.results.folder}: {len(side.results.left_out)}."
    if together and a.results and (many := len(a.results.by_policy())) > 2:
        level = ALPHA / (many * (many - 1) / 2)
        yield f"If you picked these two of {many} by their results, ask for p < {level:.2g}."


def _light(a: Side, b: Side) -> Iterator[str]:
    for name, most in LIGHT.items():
        seen = [[getattr(run.digest, name) for run in side.runs] for side in (a, b)]
        known = [[value for value in values if value is not None] for values in seen]
        if all(known):
            first, second = map(median, known)
            if max(first, second) > most * min(first, second):
                yield f"The light differed: its {name} was {first:.3g} against {second:.3g}."


def _settings(a: Side, b: Side) -> Iterator[str]:
    conditions = [[_conditions(run) for run in side.runs] for side in (a, b)]
    compared = {key for side in (a, b) for key in side.runs[0].header.policy.settings}
    for key in conditions[0][0]:
        first, second = (sorted({str(run[key]) for run in side}) for side in conditions)
        if first != second and key not in compared:
            yield f"Settings differed: {key} was {', '.join(first)} against {', '.join(second)}."
    if retuned := sum(run.digest.retuned for run in [*a.runs, *b.runs]):
        yield f"Runs in which the settings were changed: {retuned}."
    if a.runs[0].header.table != b.runs[0].header.table:
        yield "The table calibration differed."


def _training(a: Side, b: Side) -> Iterator[str]:
    first, second = (side.runs[0].header.inference.training for side in (a, b))
    if first and second and not isclose(first.samples, second.samples, rel_tol=TRAINED_ALIKE):
        yield (
            f"Training differed: {first.steps:,} steps ({first.samples:,} samples) against "
            f"{second.steps:,} ({second.samples:,}). To credit the data, compare with a control "
            "that was trained as long on the old data."
        )


def _conditions(run: "Overview") -> dict[str, object]:
    header = run.header
    return {
        **header.settings.flat(),
        "the arm": "the twin" if header.twin else "real",
        "the timeout": header.session.timeout_s,
        "the task's stages": header.session.stages or "the tube's",
        "the chunk mode": header.chunk_mode,
        "the engine": header.inference.engine and header.inference.engine.name,
        "the skill": header.skill or "built in",
        "robotd": header.robotd,
    }


def _lay_apart(first: "Overview", second: "Overview") -> bool:
    if not ((one := first.result.tube) and (other := second.result.tube)):
        return False
    return dist(one[:2], other[:2]) > APART_M or abs(remainder(one[2] - other[2], 360)) > APART_DEG
