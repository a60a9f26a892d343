"""Whether the jaws hold something, from the gripper's position and command alone."""

from collections import deque

import numpy as np

from robotd.arm import GRIPPER, Pose

# Free jaws settle within 0.5 units of their command; blocked ones stay open of it.
BLOCKED_BY = 0.8
EMPTY_WITHIN = 2.0  # of the closed position: the jaws are blocked by each other
STEADY_WITHIN = 1.0
AT_REST_WITHIN = 0.3
STIFFEST = 2.5  # jaws that stop further short of opening have met something
WINDOW = 8  # ticks; twice the servo's lag


class GripSense:
    def __init__(self, gripper_closed: float) -> None:
        self._closed = gripper_closed
        self._recent: deque[tuple[float, float]] = deque(maxlen=WINDOW)
        self._holding = False
        self._friction = 0.0  # how far short they last stopped on opening; closing is alike

    def update(self, state: Pose, action: Pose) -> bool:
        self._recent.append((state[GRIPPER], action[GRIPPER]))
        position, command = np.array(self._recent).T
        error = float((position - command).mean())
        steady = len(position) == WINDOW and np.ptp(position) < STEADY_WITHIN
        at_rest = steady and max(np.ptp(position), np.ptp(command)) < AT_REST_WITHIN
        if at_rest and -STIFFEST < error < 0:
            self._friction = -error
        blocked = error > max(BLOCKED_BY, self._friction + AT_REST_WITHIN)
        apart = position[-1] > self._closed + EMPTY_WITHIN
        # Closing jaws trail their command too, so a grip starts only once they have stopped.
        self._holding = bool(blocked and apart and (steady or self._holding))
        return self._holding
