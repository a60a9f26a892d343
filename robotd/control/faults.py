"""What can go wrong with the rig, how much it matters, and what the operator is told."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from robotd.arm import GRIPPER
from robotd.arm.bus import Reading
from robotd.arm.registers import Alarm
from robotd.protocol import JOINTS

STALE_PICTURE_S = 0.3
FIRST_PICTURE_S = 10.0
# Holding its own weight takes an arm under 15 % drive, and the servo trips only at 80 %.
BLOCKED_LOAD, BLOCKED_STEP_DEG = 0.35, 0.3
PASSING_S = 5.0  # after a longer fault someone may have come to look, so the arm waits for them


@dataclass(frozen=True)
class Fault:
    sentence: str
    latches: bool = False  # it needs `resume` however soon it is over


@dataclass(frozen=True)
class Rule:
    after_ticks: int
    latches: bool
    sentence: str


RULES = {
    "blocked": Rule(30, True, "{} is blocked and has stopped pushing. Free it."),
    "overload": Rule(2, True, "{} is overloaded and has stopped pushing. Free it."),
    "current": Rule(2, True, "{} drew too much current. Check that it moves freely."),
    "heat": Rule(2, True, "{} is overheated. Let it cool."),
    "angle_sensor": Rule(2, True, "{} reports a fault in its angle sensor."),
    "voltage": Rule(15, False, "{} reports a wrong voltage. Check the power supply."),
}
PUSHING = ("blocked", "overload")
LIMP = "{} has lost torque, from a power cut or its own protection. Check the power supply."
STALE = "Camera {} sends no pictures{}. Check its cable and its source in robotd.toml."


class ServoMonitor:
    def __init__(self) -> None:
        self._ticks: Counter[tuple[int, str]] = Counter()
        self._last: Reading | None = None
        self.newly_blocked: list[int] = []

    def check(self, reading: Reading) -> Fault | None:
        moved = np.abs(reading.pose - (self._last or reading).pose)
        blocked = np.flatnonzero((np.abs(reading.load) > BLOCKED_LOAD) & (moved < BLOCKED_STEP_DEG))
        raised = [(int(joint), "blocked") for joint in blocked]
        for joint, alarms in enumerate(reading.alarms):
            raised += [(joint, str(alarm.name).lower()) for alarm in Alarm if alarm in alarms]
        # A gripper is meant to be blocked. A squeeze of 4 even sits at its overload threshold,
        # after which it holds on at 20 % drive.
        raised = [key for key in raised if key[0] != GRIPPER or key[1] not in PUSHING]
        self._ticks, self._last = Counter({key: self._ticks[key] + 1 for key in raised}), reading
        self.newly_blocked = [
            joint
            for (joint, name), ticks in self._ticks.items()
            if name in PUSHING and ticks == RULES[name].after_ticks
        ]
        for (joint, name), ticks in self._ticks.items():
            if ticks >= (rule := RULES[name]).after_ticks:
                return Fault(rule.sentence.format(JOINTS[joint]), rule.latches)
        return None
