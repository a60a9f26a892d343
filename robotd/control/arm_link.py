"""The tick's view of the arm: always a reading, and no write that could make it lunge."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from robotd.arm import Pose
from robotd.arm.bus import BusError, ServoBus
from robotd.arm.geometry import Geometry
from robotd.arm.limiter import Limited, Limiter
from robotd.control.faults import LIMP, Fault, ServoMonitor
from robotd.protocol import JOINTS

SILENT_TICKS = 3
CARRYING_DEG = 3.0  # the standing error that still carries the arm's weight


class ArmLink:
    def __init__(self, bus: ServoBus, geometry: Geometry, until_write: Callable[[], None]) -> None:
        self.bus, self.geometry, self._until_write = bus, geometry, until_write
        self.misses = 0
        self._monitor = ServoMonitor()
        self._attach()

    def read(self) -> Fault | None:
        """Refresh `reading`; after a lost reply it keeps the last one."""
        try:
            self.reading, self.misses = self.bus.read(), 0
        except BusError as error:
            self.misses += 1
            return Fault(str(error)) if self.misses >= SILENT_TICKS else None
        fault = self._monitor.check(self.reading)
        # Set once. A goal that went on following the position would let the joint sink.
        for joint in self._monitor.newly_blocked:
            push = self.limiter.goal[joint] - self.reading.pose[joint]
            self._relief[joint] = self.reading.pose[joint] + push.clip(-CARRYING_DEG, CARRYING_DEG)
        return Fault(LIMP.format(limp[0]), latches=True) if (limp := self._limp()) else fault

    def write(self, requested: Pose) -> Limited:
        # A goal turns torque on. A servo that may have restarted, and fallen, would lunge to it.
        if self.misses >= SILENT_TICKS or self._limp():
            self.limiter.restart(self.limiter.goal)
            return Limited(self.limiter.goal, ["not_sent"])
        limited = self.limiter.limit(np.where(np.isnan(self._relief), requested, self._relief))
        if "speed" not in limited.flags:
            self._relief[:] = np.nan
        self._until_write()
        with suppress(BusError):  # the next read reports it
            self.bus.write(limited.goal)
        return limited

    def reattach(self) -> None:
        """Power limp joints where they are now."""
        if self._limp():
            self._attach()

    def _attach(self) -> None:
        self.reading, goal = self.bus.attach()
        self._tuning = self.reading.acceleration
        self.limiter = Limiter(self.geometry, goal)
        self._relief = np.full(len(JOINTS), np.nan)

    def _limp(self) -> list[str]:
        """A goal may have powered a restarted servo again, but its tuning is then gone."""
        kept = np.equal(self.reading.acceleration, self._tuning) & self.reading.powered
        return [JOINTS[joint] for joint in np.flatnonzero(~kept)]
