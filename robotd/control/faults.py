"""What can go wrong with the rig, how much it matters, and what the operator is told."""

from collections import Counter
from dataclasses import dataclass

from robotd.arm import GRIPPER
from robotd.arm.bus import Reading
from robotd.arm.registers import Alarm
from robotd.protocol import JOINTS

STALE_PICTURE_S = 0.3
FIRST_PICTURE_S = 10.0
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


ALARMS = {
    Alarm.OVERLOAD: Rule(2, True, "{} is blocked and has stopped pushing. Free it."),
    Alarm.CURRENT: Rule(2, True, "{} drew too much current. Check that it moves freely."),
    Alarm.HEAT: Rule(2, True, "{} is overheated. Let it cool."),
    Alarm.ANGLE_SENSOR: Rule(2, True, "{} reports a fault in its angle sensor."),
    Alarm.VOLTAGE: Rule(15, False, "{} reports a wrong voltage. Check the power supply."),
}
LIMP = "{} has lost torque, from a power cut or its own protection. Clear the space around the arm."
STALE = "Camera {} sends no pictures{}. Check its cable and its source in robotd.toml."


class ServoMonitor:
    def __init__(self) -> None:
        self._ticks: Counter[tuple[int, Alarm]] = Counter()

    def check(self, reading: Reading) -> Fault | None:
        raised = [(joint, alarm) for joint, alarms in enumerate(reading.alarms) for alarm in alarms]
        # A squeeze of 4 sits at the gripper's overload threshold; it then holds on at 20 % drive.
        self._ticks = Counter(
            {key: self._ticks[key] + 1 for key in raised if key != (GRIPPER, Alarm.OVERLOAD)}
        )
        if not all(reading.powered):
            return Fault(LIMP.format(JOINTS[reading.powered.index(False)]), latches=True)
        for (joint, alarm), ticks in self._ticks.items():
            if (rule := ALARMS.get(alarm)) and ticks >= rule.after_ticks:
                return Fault(rule.sentence.format(JOINTS[joint]), rule.latches)
        return None
