"""An SO-101 leader arm. robotd only reads it, so it stays as limp as it was switched on."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from robotd.arm import Pose
from robotd.arm.bus import ServoBus
from robotd.arm.calibration import Calibration
from robotd.arm.port import Line
from robotd.errors import RobotdError

READ_EVERY_S, RETRY_EVERY_S = 1 / 60, 0.5
MISSES = 4  # in a row; then it is gone, and what answers next must prove to be the same arm
STALE_S = 0.2


def about_leader(error: RobotdError) -> str:
    """The bus words its errors for the follower."""
    return str(error).replace("[arm]", "[leader]").replace("is the follower", "is the leader")


class Leader:
    def __init__(self, connect: Callable[[], Line], calibration: Calibration) -> None:
        self._connect, self._calibration = connect, calibration
        self._bus: ServoBus | None = None
        self._recent: deque[Pose] = deque(maxlen=3)
        self._misses = 0
        self._pose: Pose | None = None
        self.problem = "The leader arm has not answered yet."

    def pose(self) -> Pose | None:
        self._read()
        return self._pose

    def close(self) -> None:
        bus, self._bus, self._pose = self._bus, None, None
        self._recent.clear()
        if bus:
            bus.close()

    def _read(self) -> bool:
        try:
            if not self._bus:
                self._bus, self._misses = ServoBus(self._connect(), self._calibration), MISSES
                self._bus.recognise()
            reading = self._bus.read()
        except RobotdError as error:
            self._misses += 1
            if self._misses >= MISSES:
                self.problem = f"The leader: {about_leader(error)}"
                self.close()
            return False
        self._misses = 0
        self._recent.append(reading.pose)
        if len(self._recent) == self._recent.maxlen:  # a garbled reply can have the right checksum
            self._pose, self.problem = np.median(self._recent, axis=0), ""
        return True


class ThreadedLeader(Leader):
    """Read beside the tick, which a silent leader would otherwise hold up."""

    def __init__(self, connect: Callable[[], Line], calibration: Calibration) -> None:
        super().__init__(connect, calibration)
        self._heard_at, self._ending = 0.0, threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def pose(self) -> Pose | None:
        return self._pose if time.monotonic() - self._heard_at < STALE_S else None

    def end(self) -> None:
        self._ending.set()
        self._thread.join()

    def _serve(self) -> None:
        while not self._ending.wait(READ_EVERY_S if self._bus else RETRY_EVERY_S):
            if self._read():
                self._heard_at = time.monotonic()
        with suppress(OSError):
            self.close()
