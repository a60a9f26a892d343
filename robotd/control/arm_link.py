"""The tick's view of the arm: always a reading, and no write that could make it lunge."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from robotd.arm import GRIPPER, Pose
from robotd.arm.bus import BusError, ServoBus
from robotd.arm.geometry import Geometry
from robotd.arm.limiter import Limited, Limiter
from robotd.arm.registers import Alarm
from robotd.control.faults import Fault, ServoMonitor

SILENT_TICKS = 3


class ArmLink:
    def __init__(self, bus: ServoBus, geometry: Geometry, until_write: Callable[[], None]) -> None:
        self.bus, self.geometry, self._until_write = bus, geometry, until_write
        self.reading, goal = bus.attach()
        self.limiter = Limiter(geometry, goal)
        self.misses = 0
        self._monitor = ServoMonitor()

    def read(self) -> Fault | None:
        """Refresh `reading`; after a lost reply it keeps the last one."""
        try:
            self.reading, self.misses = self.bus.read(), 0
        except BusError as error:
            self.misses += 1
            return Fault(str(error)) if self.misses >= SILENT_TICKS else None
        return self._monitor.check(self.reading)

    def write(self, requested: Pose) -> Limited:
        # A goal turns torque on. A servo that may have restarted, and fallen, would lunge to it.
        if self.misses >= SILENT_TICKS or not all(self.reading.powered):
            return Limited(self.limiter.goal, ["not_sent"])
        blocked = np.array([Alarm.OVERLOAD in alarms for alarms in self.reading.alarms])
        blocked[GRIPPER] = False
        limited = self.limiter.limit(np.where(blocked, self.reading.pose, requested))
        self._until_write()
        with suppress(BusError):  # the next read reports it
            self.bus.write(limited.goal)
        return limited

    def reattach(self) -> None:
        """Power limp joints where they are now."""
        if not all(self.reading.powered):
            self.reading, goal = self.bus.attach()
            self.limiter.restart(goal)
