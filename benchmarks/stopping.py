"""Early stopping, simulated: false alarms, power, runs saved and the interval's coverage.

python -m benchmarks.stopping
"""

from collections import Counter
from functools import cache

import numpy as np

from robotd.stats import rates, sequential

CASES = [(0.05, 0.05), (0.2, 0.2), (0.5, 0.5), (0.22, 0.16), (0.5, 0.2), (0.7, 0.2), (0.9, 0.2)]


def simulate(rate_a, rate_b, planned, sessions, seed=0):
    """The policies' results are independent, which makes more tosses than matched poses would."""
    chance, bar, steps = np.random.default_rng(seed), sequential.bar(planned), range(planned + 1)
    a, b = (chance.random((sessions, planned)) < rate for rate in (rate_a, rate_b))
    wins, losses = (a & ~b).cumsum(axis=1), (b & ~a).cumsum(axis=1)
    enough = np.array([[sequential.evidence(w, n) >= bar for n in steps] for w in steps])
    fixed = np.array([[rates.mcnemar(w, n) <= 0.05 for n in steps] for w in steps])
    over = enough[wins, losses]
    last = np.where(over.any(axis=1), over.argmax(axis=1), planned - 1)
    ends = Counter(
        zip(*(each[range(sessions), last] for each in (wins, losses)), last + 1, strict=True)
    )
    interval = cache(sequential.interval)

    def covers(w, n, pairs):
        low, high = interval(w, n, pairs - w - n, bar)
        return low - 1e-9 <= rate_a - rate_b <= high + 1e-9

    return {
        "found": over.any(axis=1).mean(),
        "found_at_the_end_only": fixed[wins[:, -1], losses[:, -1]].mean(),
        "found_by_peeking_at_that": fixed[wins, losses].any(axis=1).mean(),
        "mean_runs": (last + 1).mean(),
        "coverage": lambda: sum(count * covers(*end) for end, count in ends.items()) / sessions,
    }


def main():
    for planned, cases in ((50, CASES), (200, [(0.5, 0.5)])):
        for case in cases:
            found = simulate(*case, planned, 100_000)
            found["coverage"] = found["coverage"]()
            print(planned, case, {key: round(float(v), 3) for key, v in found.items()}, flush=True)


if __name__ == "__main__":
    main()
