"""Makes the arm follow a path, not just its servos' goals.

The servos have no integral term, so they carry the arm's weight with standing error: 2° at the
shoulder is 1 cm at the jaws. This learns that error on the way and adds it to the goal.
"""

import numpy as np

from robotd.arm import GRIPPER, Pose
from robotd.motion.driver import Senses

LAG = 0.3  # the share of its way to the goal that a free servo covers in one tick
GAIN = 0.12
MOST_DEG = 5.0  # bounds the push against anything in the way


class Follower:
    def __init__(self, senses: Senses) -> None:
        self._offset = np.clip(senses.action - senses.state, -MOST_DEG, MOST_DEG)
        self._offset[GRIPPER] = 0.0
        self._expected = senses.state.copy()
        # A path that starts here continues the last goal exactly.
        self.start = senses.action - self._offset

    def goal(self, wanted: Pose, state: Pose) -> Pose:
        self._offset += GAIN * (self._expected - state)
        self._offset = np.clip(self._offset, -MOST_DEG, MOST_DEG)
        self._offset[GRIPPER] = 0.0
        self._expected += LAG * (wanted - self._expected)
        return wanted + self._offset
