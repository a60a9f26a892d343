"""The watcher, on made-up policies and replayed over LeRobot datasets.

python -m benchmarks.watcher DATASET...
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from robotd.control.watcher import Sample, Watcher
from robotd.protocol import TICK_S
from robotd.protocol.settings import WatcherSettings


def stalled_frames(states):
    watcher, settings = Watcher(), WatcherSettings()
    samples = (Sample(1, i * TICK_S, state, settings) for i, state in enumerate(states))
    return [i for i, sample in enumerate(samples) if watcher.observe(sample).stalled]


def replay(dataset):
    """For each episode in which it fires, where: at the idle start or end, or in mid-task."""
    table = pd.concat(pd.read_parquet(path) for path in sorted(dataset.glob("data/*/*.parquet")))
    found = {}
    for episode, rows in table.sort_values("frame_index").groupby("episode_index"):
        states = np.stack(rows["observation.state"]).astype(float)
        # The task lasts from when the arm leaves its first pose until it reaches its last.
        begins = np.argmax(np.abs(states - states[0]).max(axis=1) > 6)
        ends = len(states) - np.argmax(np.abs(states - states[-1]).max(axis=1)[::-1] > 6)
        for frame in stalled_frames(states):
            place = "start" if frame <= begins else "end" if frame >= ends else "mid-task"
            found.setdefault(int(episode), set()).add(place)
    return found


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        if any(folder.glob("data/*/*.parquet")):
            print(folder.name, replay(folder))
