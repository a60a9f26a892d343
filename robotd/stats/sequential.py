"""A test of two paired success rates that may be looked at after every pair.

If the two are alike, a pair that only one of them wins is a fair coin toss. The evidence is the
likelihood of the tosses averaged over every bias, against that of a fair coin: Robbins's mixture
martingale. By Ville's inequality it ever reaches 20 with a chance of at most 5 %. A session has a
last pair, so a lower bar does, and that bar is computed exactly.
"""

from collections.abc import Iterable
from functools import cache
from math import exp, lgamma, log

import numpy as np

ALPHA = 0.05
MOST_PAIRS = 1000


def evidence(wins: int, losses: int) -> float:
    tosses = wins + losses
    return exp(
        min(tosses * log(2) + lgamma(wins + 1) + lgamma(losses + 1) - lgamma(tosses + 2), 700)
    )


def strongest(pairs: Iterable[tuple[bool, bool]]) -> float:
    """The most evidence that there was at any time."""
    wins, losses, most = 0, 0, 1.0
    for first, second in pairs:
        if first != second:
            wins, losses = wins + first, losses + second
            most = max(most, evidence(wins, losses))
    return most


def chance(level: float, planned: int) -> float:
    """That equal policies ever reach `level`. The worst case is that every pair is a toss."""
    if level <= 1:
        return 1.0
    log_factorial = np.cumsum(np.log([1, *range(1, planned + 2)]))
    alive, crossed = np.ones(1), 0.0  # by the number of wins
    for tosses in range(1, planned + 1):
        alive, wins = np.convolve(alive, [0.5, 0.5]), log_factorial[: tosses + 1]
        over = tosses * log(2) + wins + wins[::-1] - log_factorial[tosses + 1] >= log(level) - 1e-9
        crossed += alive[over].sum()
        alive[over] = 0.0
    return float(crossed)


@cache
def bar(planned: int) -> float:
    """The least evidence that keeps false alarms within `ALPHA`."""
    low, high = 1.0, 1 / ALPHA
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (low, middle) if chance(middle, planned) <= ALPHA else (middle, high)
    return round(high + 1e-4, 4)


def interval(wins: int, losses: int, ties: int, level: float) -> tuple[float, float]:
    """The differences against which there is less evidence than `level`.

    This is a betting confidence sequence (Waudby-Smith and Ramdas). At a difference of 0 its
    capital is `evidence`, so it agrees with the test.
    """
    differences = np.linspace(-1, 1, 401)[1:-1, None]
    stakes = np.linspace(-1, 1, 801)[1::2]
    stakes = stakes / np.where(stakes > 0, 1 + differences, 1 - differences)  # so none loses all
    counts = ((1, wins), (-1, losses), (0, ties))
    gains = sum(count * np.log1p(stakes * (value - differences)) for value, count in counts)
    capital = np.logaddexp.reduce(gains, axis=1) - log(stakes.shape[1])
    kept = [*differences[capital < log(level), 0], (wins - losses) / max(wins + losses + ties, 1)]
    return float(min(kept)), float(max(kept))
