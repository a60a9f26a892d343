"""The statistics by which LeRobot normalises, in the shapes that it expects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.arm import Vector

type Stats = dict[str, Any]
type Histogram = NDArray[np.int64]  # red, green and blue, by 256 levels

QUANTILES = {"q01": 0.01, "q10": 0.10, "q50": 0.50, "q90": 0.90, "q99": 0.99}


def of_numbers(values: Vector, shape: list[int]) -> Stats:
    """Exact. LeRobot's own merge only bounds the quantiles by those of the episodes."""
    found = {"min": values.min(0), "max": values.max(0)}
    found |= {"mean": values.mean(0), "std": values.std(0)}
    found |= zip(QUANTILES, np.quantile(values, list(QUANTILES.values()), axis=0), strict=True)
    return _shaped(found, shape, len(values))


def histogram(rgb: NDArray[Any]) -> Histogram:
    return np.array([np.bincount(rgb[..., channel].ravel(), minlength=256) for channel in range(3)])


def of_pictures(counts: Histogram, frames: int) -> Stats:
    levels, shares = np.arange(256) / 255, counts / counts.sum(axis=1, keepdims=True)
    mean = shares @ levels
    found = {
        "min": levels[(counts > 0).argmax(axis=1)],
        "max": levels[::-1][(counts[:, ::-1] > 0).argmax(axis=1)],
        "mean": mean,
        "std": np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1)),
    }
    for name, share in QUANTILES.items():
        found[name] = levels[(shares.cumsum(axis=1) >= share).argmax(axis=1)]
    return _shaped(found, [3, 1, 1], frames)


def _shaped(found: dict[str, Vector], shape: list[int], frames: int) -> Stats:
    return {name: each.reshape(shape).tolist() for name, each in found.items()} | {
        "count": [frames]
    }
