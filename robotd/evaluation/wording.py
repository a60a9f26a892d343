"""Results in words, for the terminal and the page alike."""

from robotd.evaluation.compare import Comparison
from robotd.stats.rates import Interval

TESTS = {
    "fisher": "Fisher's exact test",
    "mcnemar": "McNemar's exact test",
    "sequential": "a sequential test, which allows for stopping early",
}


def rate(count: int, of: int, interval: Interval) -> str:
    return f"{count}/{of}, 95 % interval {interval[0]:.0%} to {interval[1]:.0%}"


def told(comparison: Comparison) -> list[str]:
    width = max(map(len, comparison.names))
    counts = comparison.names == tuple(f"{k}/{n}" for k, n in comparison.counts)
    sides = zip(comparison.names, comparison.counts, comparison.intervals, strict=True)
    rates = [f"{name:{width}}  {rate(*count, interval)}" for name, count, interval in sides]
    rates = [line.partition(" ")[2].lstrip() for line in rates] if counts else rates
    return [*rates, *conclusion(comparison)]


def conclusion(comparison: Comparison) -> list[str]:
    flags = [f"Caution: {flag}" for flag in comparison.flags]
    return [*evidence(comparison), comparison.verdict, *flags]


def evidence(comparison: Comparison) -> list[str]:
    low, high = (100 * end for end in comparison.difference_interval)
    p_value = f"= {comparison.p_value:.3g}" if comparison.p_value >= 1e-4 else "< 0.0001"
    lines = [
        f"Difference {100 * comparison.difference:+.1f} points, 95 % interval {low:+.1f} to "
        f"{high:+.1f}; p {p_value} by {TESTS[comparison.test]}."
    ]
    if only := comparison.only:
        first, second = comparison.names
        shares = f"{only[0]} went to {first}, {only[1]} to {second}"
        ties = comparison.pairs - sum(only)
        lines.append(f"Of {comparison.pairs} matched pairs, {shares} and {ties} were ties.")
    return lines
