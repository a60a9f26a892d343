"""Notices a camera whose pictures are too old or too few for a policy to act on."""

from collections import deque

from robotd.control.faults import SLOW, STALE, Fault
from robotd.protocol import TICK_HZ, TICK_S
from robotd.vision.pictures import Picture

STALE_PICTURE_S = 0.3
FIRST_PICTURE_S = 10.0
SLOWEST_HZ = 10  # in dim light a webcam halves its rate, which is only flagged
WINDOW_S = 2


class CameraMonitor:
    def __init__(self, name: str) -> None:
        self._name = name
        self._taken: deque[float] = deque(maxlen=WINDOW_S * TICK_HZ)
        self._ticks = 0

    def check(self, t: float, picture: Picture | None, problem: str) -> Fault | None:
        self._ticks += 1
        if picture:
            stale = t - picture.t > STALE_PICTURE_S
        else:
            stale = bool(problem) or self._ticks * TICK_S > FIRST_PICTURE_S
        if stale:
            return Fault(STALE.format(self._name, f" ({problem})" if problem else ""))
        if picture:
            self._taken.append(picture.t)
        rate_hz = len(set(self._taken)) // WINDOW_S
        slow = len(self._taken) == self._taken.maxlen and rate_hz < SLOWEST_HZ
        return Fault(SLOW.format(self._name, rate_hz)) if slow else None
