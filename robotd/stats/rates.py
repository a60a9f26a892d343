"""Intervals, tests and sample sizes for a number of runs that was fixed beforehand."""

from math import ceil, hypot, sqrt
from statistics import NormalDist

type Count = tuple[int, int]  # successes, runs
type Interval = tuple[float, float]

Z = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(0.8)


def wilson(successes: int, runs: int) -> Interval:
    middle = (successes + Z**2 / 2) / (runs + Z**2)
    half = Z * sqrt(successes * (runs - successes) / max(runs, 1) + Z**2 / 4) / (runs + Z**2)
    return round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4)


def fisher(a: Count, b: Count) -> float:
    """Two-sided. Importing scipy.stats would treble the time that `compare` takes."""
    import numpy as np
    from scipy.special import gammaln, softmax

    total = a[0] + b[0]
    k = np.arange(max(0, total - b[1]), min(a[1], total) + 1)
    chances = softmax(-gammaln(np.array([k, a[1] - k, total - k, b[1] - total + k]) + 1).sum(0))
    return min(1.0, float(chances[chances <= chances[a[0] - k[0]] * (1 + 1e-7)].sum()))


def mcnemar(wins: int, losses: int) -> float:
    """Exact and two-sided, from the pairs that only one side won."""
    from scipy.special import bdtr

    return (
        1.0 if wins == losses else min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    )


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
