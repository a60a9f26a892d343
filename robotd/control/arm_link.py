"""The tick's view of the arm: always a reading, and no write that could make it lunge."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from robotd.arm import Pose
from robotd.arm.bus import Reading, ServoBus
from robotd.arm.geometry import Geometry
from robotd.arm.limiter import Limited, Limiter
from robotd.arm.packets import BusError
from robotd.control.faults import LEAPING, Fault
from robotd.control.servo_monitor import ServoMonitor
from robotd.errors import RobotdError
from robotd.protocol import JOINTS

SILENT_TICKS = 3
CARRYING_DEG = 3.0  # the standing error that still carries the arm's weight
LEAP_DEG = 35.0  # more than a servo turns in three ticks
FULL_DRIVE = 0.9


class ArmLink:
    reading: Reading
    misses: int  # replies lost in a row
    released: bool
    _monitor: ServoMonitor

    def __init__(self, bus: ServoBus, geometry: Geometry, until_write: Callable[[], None]) -> None:
        self.bus, self.geometry, self._until_write = bus, geometry, until_write
        self._attach()

    @property
    def hot(self) -> list[str]:
        return [JOINTS[joint] for joint in self._monitor.having("hot")]

    def read(self) -> Fault | None:
        """Refresh `reading`; after a lost reply it keeps the last one."""
        try:
            if self.misses >= SILENT_TICKS:
                self.bus.recognise()
            self.reading, self.misses = self._believed(self.bus.read()), 0
        except RobotdError as error:
            self.misses += 1
            return Fault(str(error)) if self.misses >= SILENT_TICKS else None
        if self.released:
            return None
        fault = self._monitor.check(self.reading)
        self._relieve()
        return fault

    def limit(self, requested: Pose) -> Limited:
        # A goal turns torque on. A servo that may have restarted, and fallen, would lunge to it.
        if self.misses >= SILENT_TICKS or self.let_go:
            self.limiter.restart(self.limiter.goal)
            return Limited(self.limiter.goal, ["not_sent"])
        limited = self.limiter.limit(np.where(np.isnan(self._relief), requested, self._relief))
        if "speed" not in limited.flags:
            self._relief[:] = np.nan
        self._monitor.sent.append(limited.goal)
        return limited

    def write(self, limited: Limited) -> None:
        if "not_sent" not in limited.flags:
            self._until_write()
            with suppress(BusError):  # the next read reports it
                self.bus.write(limited.goal)

    def release(self) -> None:
        with suppress(BusError):  # the next read reports it, and any servo that is now limp
            self.bus.release()
            self.released = True

    def reattach(self) -> None:
        """Take the arm over where it is now, if no goals are being sent to it."""
        if self.let_go:
            self._attach()

    @property
    def let_go(self) -> bool:
        """Two programs that both send goals would shake the arm between them."""
        return self.released or bool(self._monitor.having("limp", "foreign"))

    def _attach(self) -> None:
        self.reading, goal = self.bus.attach()
        self.misses, self.released, self._unchecked = 0, False, self.reading
        self.limiter = Limiter(self.geometry, goal)
        self._monitor = ServoMonitor(self.geometry, self.reading, goal)
        self._relief = np.full(len(JOINTS), np.nan)

    def _believed(self, reading: Reading) -> Reading:
        """One garbled reply in 256 has the right checksum, so a leap needs a second witness."""
        before, self._unchecked = np.array([self.reading.pose, self._unchecked.pose]), reading
        turned = np.abs((reading.pose - before + 180) % 360 - 180)
        if turned.max(axis=1).min() > LEAP_DEG:
            raise BusError(LEAPING)
        return reading

    def _relieve(self) -> None:
        pose, goal = self.reading.pose, self.limiter.goal
        # Set once. A goal that went on following the position would let the joint sink.
        blocked = self._monitor.newly_blocked()
        self._relief[blocked] = goal.clip(pose - CARRYING_DEG, pose + CARRYING_DEG)[blocked]
        # An overheated servo has no drive and sinks anyway. It must not leap back when it cools.
        sinking = self._monitor.having("heat")
        self._relief[sinking] = goal.clip(pose - 2 * CARRYING_DEG, pose + 2 * CARRYING_DEG)[sinking]
        # Past the wrap its goal is a whole turn away. This changes the number, not the place.
        runaway = self._monitor.just_wrapped & (np.abs(self.reading.load) > FULL_DRIVE)
        if runaway.any():
            self.limiter.restart(np.where(runaway, pose, goal))
