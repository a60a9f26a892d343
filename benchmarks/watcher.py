"""The watcher, replayed over LeRobot datasets.

python -m benchmarks.watcher DATASET...
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robotd.control.watcher import Sample, Watcher
from robotd.datasets.dataset import Dataset, numbers
from robotd.protocol import TICK_S
from robotd.protocol.lerobot import STATE
from robotd.protocol.settings import WatcherSettings


class Firing(NamedTuple):
    episode: int
    frame: int
    place: str
    band: float  # the widest range of any raw joint over the 4 s before


def stalled_frames(states):
    watcher, settings = Watcher(), WatcherSettings()
    samples = (Sample(1, i * TICK_S, state, settings) for i, state in enumerate(states))
    return [i for i, sample in enumerate(samples) if watcher.observe(sample).stalled]


def replay(dataset):
    """Each time it fires: the episode, the frame, where in the task, and how still the arm was."""
    found = []
    for episode, rows in Dataset(dataset).rows(STATE).items():
        states = numbers(rows, STATE)
        stalled = set(stalled_frames(states))
        for frame in sorted(each for each in stalled if each - 1 not in stalled):
            before, after = (np.ptp(part, axis=0).max() for part in np.split(states, [frame]))
            place = "start" if before < 6 else "end" if after < 6 else "mid-task"
            band = float(np.ptp(states[frame - 120 : frame + 1], axis=0).max())
            found.append(Firing(episode, frame, place, round(band, 2)))
    return found


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        if any(folder.glob("data/*/*.parquet")):
            print(folder.name, *replay(folder), sep="\n  ")
