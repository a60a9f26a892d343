"""A new squeeze, applied to a grip that housekeeping only keeps. The expert sees to its own."""

from dataclasses import replace

import numpy as np

from robotd.arm import GRIPPER
from robotd.motion.driver import Senses, Step
from robotd.motion.paths import with_gripper
from robotd.protocol import TICK_S

LEAST_GRIP = 1.5  # gripper units between the jaws and their goal


class Squeeze:
    def __init__(self) -> None:
        self._setting: float | None = None
        self._owed = 0.0

    def apply(self, step: Step, senses: Senses, setting: float, housekeeping: bool) -> Step:
        change, self._setting = setting - (self._setting or setting), setting
        goal = step.goal[GRIPPER]
        keeps_grip = housekeeping and senses.holding and goal == senses.action[GRIPPER]
        self._owed = self._owed + change if keeps_grip else 0.0
        if not self._owed:
            return step
        most = senses.settings.grip.close_speed * TICK_S
        # A policy's grip may have been looser than the old squeeze, and must not be let go of.
        loosest = max(goal, senses.state[GRIPPER] - LEAST_GRIP)
        new = min(goal - float(np.clip(self._owed, -most, most)), loosest)
        self._owed = round(self._owed - (goal - new), 9)
        return replace(step, goal=with_gripper(step.goal, new))
