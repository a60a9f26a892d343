"""Whether the jaws hold something, from the gripper's position and command alone."""

from collections import deque

import numpy as np

from robotd.arm import GRIPPER, Pose

# Free jaws settle within 0.5 units of their command; blocked ones stay open of it.
BLOCKED_BY = 0.8
EMPTY_WITHIN = 2.0  # of the closed position: the jaws are blocked by each other
STEADY_WITHIN = 1.0
WINDOW = 8  # ticks; twice the servo's lag


class GripSense:
    def __init__(self, gripper_closed: float) -> None:
        self._closed = gripper_closed
        self._recent: deque[tuple[float, float]] = deque(maxlen=WINDOW)
        self._holding = False

    def update(self, state: Pose, action: Pose) -> bool:
        self._recent.append((state[GRIPPER], action[GRIPPER]))
        position, command = np.array(self._recent).T
        blocked = (position - command).mean() > BLOCKED_BY
        apart = position[-1] > self._closed + EMPTY_WITHIN
        # Closing jaws trail their command too, so a grip starts only once they have stopped.
        steady = len(position) == WINDOW and np.ptp(position) < STEADY_WITHIN
        self._holding = bool(blocked and apart and (steady or self._holding))
        return self._holding
