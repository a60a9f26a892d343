"""Intervals, tests and sample sizes for a number of runs that was fixed beforehand."""

from math import ceil, hypot, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

type Count = tuple[int, int]  # successes, runs
type Interval = tuple[float, float]

Z = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(0.8)


def wilson(successes: int, runs: int) -> Interval:
    middle = (successes + Z**2 / 2) / (runs + Z**2)
    half = Z * sqrt(successes * (runs - successes) / max(runs, 1) + Z**2 / 4) / (runs + Z**2)
    return round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4)


def fisher(a: Count, b: Count) -> float:
    """Two-sided."""
    total = a[0] + b[0]
    k = np.arange(least := max(0, total - b[1]), min(a[1], total), dtype=float)
    return _as_unlikely((a[1] - k) * (total - k) / ((k + 1) * (b[1] - total + k + 1)), a[0] - least)


def mcnemar(wins: int, losses: int) -> float:
    """Exact and two-sided, from the pairs that only one side won."""
    k = np.arange(wins + losses)
    return _as_unlikely((wins + losses - k) / (k + 1), wins)


def _as_unlikely(ratios: NDArray[np.floating], seen: int) -> float:
    """The chance of any count no likelier than `seen`, given each one's ratio to the one before.

    Importing SciPy for this would double the time that `compare` takes.
    """
    logs = np.append(0.0, np.cumsum(np.log(ratios)))
    chances = np.exp(logs - logs.max())
    return min(1.0, float(chances[logs <= logs[seen] + 1e-7].sum() / chances.sum()))


def newcombe(a: Count, b: Count, both: int | None = None) -> Interval:
    """For the rate of `a` less that of `b`. For pairs, `both` counts those that both won."""
    rate_a, rate_b, phi = a[0] / a[1], b[0] / b[1], 0.0
    if both is not None and (margins := a[0] * (a[1] - a[0]) * b[0] * (b[1] - b[0])):
        alike = both * a[1] - a[0] * b[0]
        phi = (max(alike - a[1] / 2, 0) if alike > 0 else alike) / sqrt(margins)

    def spread(x: float, y: float) -> float:
        return hypot(x - phi * y, y * sqrt(max(0.0, 1 - phi**2)))

    (low_a, high_a), (low_b, high_b), difference = wilson(*a), wilson(*b), rate_a - rate_b
    return (
        difference - spread(rate_a - low_a, high_b - rate_b),
        difference + spread(high_a - rate_a, rate_b - low_b),
    )


def runs_needed(rate_a: float, rate_b: float, discordant: float | None = None) -> int:
    """Of each, to find these unequal rates different four times in five.

    Fleiss's formula, or Connor's given the share of pairs that only one side wins. Both are
    corrected for continuity, as the tests are exact.
    """
    gap, mean = abs(rate_a - rate_b), (rate_a + rate_b) / 2
    if discordant is None:
        null, true = 2 * mean * (1 - mean), rate_a * (1 - rate_a) + rate_b * (1 - rate_b)
    else:
        null, true = discordant, max(0.0, discordant - gap**2)
    runs = (Z * sqrt(null) + Z_POWER * sqrt(true)) ** 2 / gap**2
    return ceil(runs / 4 * (1 + sqrt(1 + 4 / (runs * gap))) ** 2)
