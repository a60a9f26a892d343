"""The stall watcher: how long has no joint left its band?"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from robotd.arm import Pose
from robotd.protocol.settings import WatcherSettings

# Each position is judged as the mean of the middle four of eight frames. That ignores single
# frames which overshoot the band and jitter which alternates, and follows any real movement.
FRAMES, OUTLIERS = 8, 2


@dataclass(frozen=True)
class Sample:
    run: object  # whose it is
    driving_s: float  # this clock stands still while the policy waits for inference
    state: Pose
    settings: WatcherSettings


@dataclass(frozen=True)
class Stillness:
    run: object
    still_s: float
    stalled: bool


class Watcher:
    def __init__(self) -> None:
        self._run: object = None
        self._raw: deque[Sample] = deque(maxlen=FRAMES)
        self._times: deque[float] = deque()
        self._positions: deque[Pose] = deque()

    def observe(self, sample: Sample) -> Stillness:
        if sample.run != self._run:
            self._run = sample.run
            for history in (self._raw, self._times, self._positions):
                history.clear()
        self._raw.append(sample)
        if len(self._raw) < FRAMES:
            return Stillness(sample.run, 0.0, False)
        ordered = np.sort([each.state for each in self._raw], axis=0)
        self._positions.append(ordered[OUTLIERS:-OUTLIERS].mean(axis=0))
        self._times.append(self._raw[OUTLIERS + 1].driving_s)  # earlier ones may be moving

        backwards = np.array(self._positions)[::-1]
        spread = np.maximum.accumulate(backwards) - np.minimum.accumulate(backwards)
        for _ in range(np.count_nonzero(spread.max(axis=1) > sample.settings.band)):
            self._positions.popleft()
            self._times.popleft()
        still_s = sample.driving_s - self._times[0]
        return Stillness(sample.run, still_s, still_s >= sample.settings.stall_after_s - 1e-6)
