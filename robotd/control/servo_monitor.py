"""Reads each servo's state for signs of trouble."""

from collections import Counter, deque
from statistics import median

import numpy as np

from robotd.arm import GRIPPER, Pose
from robotd.arm.bus import Reading
from robotd.arm.geometry import Geometry
from robotd.control.faults import RULES, Fault
from robotd.protocol import JOINTS, TICK_HZ

# Holding its own weight takes an arm under 15 % drive, and the servo trips only at 80 %.
BLOCKED_LOAD, BLOCKED_STEP_DEG = 0.35, 0.3
PUSHING = ("blocked", "overload")
HOT_C, COOL_C = 60, 50  # the servo cuts its drive at 70
SAME_GOAL_WITHIN = 1.0


class ServoMonitor:
    def __init__(self, geometry: Geometry, reading: Reading, goal: Pose) -> None:
        self._limits, self._tuning, self._last = (geometry.low, geometry.high), reading, reading
        self.sent = deque([goal], maxlen=TICK_HZ)  # a write may be lost, so any of these may stand
        self._ticks: Counter[tuple[int, str]] = Counter()
        self._strange: deque[list[int]] = deque(maxlen=TICK_HZ)
        self._temperatures: deque[list[int]] = deque(maxlen=TICK_HZ // 2)
        self._wrapped = np.zeros(len(JOINTS), bool)
        self.just_wrapped = self._wrapped.copy()

    def check(self, reading: Reading) -> Fault | None:
        moved, self._last = np.abs(reading.pose - self._last.pose), reading
        self.just_wrapped = moved > 270
        self._wrapped ^= self.just_wrapped
        # A goal may have powered a restarted servo again, but its tuning is then gone.
        kept = np.equal(reading.acceleration, self._tuning.acceleration) & reading.powered
        signs = {
            "limp": np.flatnonzero(~kept).tolist(),
            "wrapped": np.flatnonzero(self._wrapped).tolist(),
            "foreign": self._foreign(reading),
            "blocked": np.flatnonzero(
                (np.abs(reading.load) > BLOCKED_LOAD) & (moved < BLOCKED_STEP_DEG)
            ).tolist(),
            "hot": self._hot(reading),
        }
        raised = [(joint, name) for name, joints in signs.items() for joint in joints]
        for joint, alarms in enumerate(reading.alarms):
            raised += [(joint, str(alarm.name).lower()) for alarm in alarms]
        # A gripper is meant to be blocked. A squeeze of 4 even sits at its overload threshold,
        # after which it holds on at 20 % drive.
        raised = [key for key in raised if key[0] != GRIPPER or key[1] not in PUSHING]
        self._ticks = Counter({key: self._ticks[key] + 1 for key in raised})
        for name, rule in RULES.items():
            for joint in self.having(name):
                if self._ticks[joint, name] >= rule.after_ticks:
                    return Fault(rule.sentence.format(JOINTS[joint]), rule.latches)
        return None

    def having(self, *signs: str) -> list[int]:
        return [joint for joint, name in self._ticks if name in signs]

    def newly_blocked(self) -> list[int]:
        return [
            joint
            for (joint, name), ticks in self._ticks.items()
            if name in PUSHING and ticks == RULES[name].after_ticks
        ]

    def _foreign(self, reading: Reading) -> list[int]:
        """Once may be a garbled packet. The sign stays until the arm is attached again."""
        off = np.abs(np.clip(self.sent, *self._limits) - np.clip(reading.goal, *self._limits))
        self._strange.append(np.flatnonzero(off.min(axis=0) > SAME_GOAL_WITHIN).tolist())
        twice = self._strange[-1] if sum(map(bool, self._strange)) > 1 else []
        return self.having("foreign") or twice

    def _hot(self, reading: Reading) -> list[int]:
        self._temperatures.append(reading.temperature_c)
        hot, steady = self.having("hot"), map(median, zip(*self._temperatures, strict=True))
        return [j for j, c in enumerate(steady) if c >= HOT_C or (c > COOL_C and j in hot)]
