"""The judge: was the tube lifted, did the jaws come up empty, and how long did they hover?"""

from collections import deque
from typing import Literal

import numpy as np

from robotd.arm import GRIPPER, Pose, Vector
from robotd.arm.geometry import Geometry
from robotd.protocol import TICK_HZ
from robotd.vision.tube import TubeLook, TubePose

LIFT_M, HOLD_S = 0.05, 1.0
HOVER_BELOW_M = 0.03
GRASP_BELOW_M = 0.06  # jaws that close higher up are not after something on the table
LEFT_START_M = 0.04  # nor are jaws that close where the arm rested
OPEN_BY = 8.0  # gripper units above closed
CLOSED_BY = 5.0  # below the widest goal; jitter is less
JITTER = 2.0
USUAL_WIDTH_M = 0.04
REACHED_WITHIN_M = 0.03

Verdict = Literal["lifted", "empty"]


class Judge:
    def __init__(self, geometry: Geometry, tube: TubeLook | None) -> None:
        self._geometry, self._tube = geometry, tube
        self._grasping_below = geometry.gripper_for(tube.crimp_width_m if tube else USUAL_WIDTH_M)
        self._recent: deque[float] = deque(maxlen=TICK_HZ // 2)
        self._start: Vector | None = None
        self._left_start = False
        self._closed = False
        self._extreme = 0.0  # the widest goal while open, the tightest while closed
        self._widest = 0.0
        self.told_to_close = False  # at any time and height
        self.hover_s = 0.0
        self._hovered_until_closing_s = 0.0
        self._grasp_z_m: float | None = None
        self._up: Verdict | None = None
        self.up_since_t = 0.0

    @property
    def lifting(self) -> bool:
        """The tube is up, though not yet for long enough."""
        return self._up == "lifted"

    @property
    def grasping(self) -> bool:
        """The jaws have closed near the table."""
        return self._grasp_z_m is not None

    def has_reached(self, state: Pose, tube: TubePose | None) -> bool:
        """The jaws are low and over the tube; if that is unseen, low and away from their start."""
        if self._geometry.height_m(state) > GRASP_BELOW_M:
            return False
        if not (tube and self._tube):
            return self._left_start
        at, half_m = self._geometry.tool(state).position[:2], self._tube.length_m / 2
        nearest = tube.point(float(np.clip((at - tube.point(0)) @ tube.axis, -half_m, half_m)))
        return bool(np.linalg.norm(at - nearest) < REACHED_WITHIN_M)

    def observe(
        self, t: float, driving_dt_s: float, state: Pose, action: Pose, holding: bool
    ) -> Verdict | None:
        """`driving_dt_s` is how long the policy drove since the last call."""
        position, height_m = self._geometry.tool(state).position, self._geometry.height_m(state)
        if self._start is None:
            self._start, self._extreme = position, action[GRIPPER]
        self._left_start |= bool(np.linalg.norm(position - self._start) > LEFT_START_M)
        self._follow_jaws(action[GRIPPER], holding, low=height_m < GRASP_BELOW_M)

        is_open = state[GRIPPER] > self._geometry.gripper_closed + OPEN_BY and not self._closed
        if is_open and height_m < HOVER_BELOW_M and self._left_start:
            self.hover_s += driving_dt_s

        if not self._closed:
            self._grasp_z_m = None
        elif height_m < GRASP_BELOW_M and (holding or self._left_start):
            lowest_m = position[2] if self._grasp_z_m is None else self._grasp_z_m
            self._grasp_z_m = min(lowest_m, position[2])

        up: Verdict | None = None
        if self._grasp_z_m is not None and position[2] - self._grasp_z_m >= LIFT_M:
            up = "lifted" if holding else "empty"
        if up != self._up:
            self._up, self.up_since_t = up, t
        return up if t - self.up_since_t >= HOLD_S - 1e-6 else None

    def _follow_jaws(self, goal: float, holding: bool, low: bool) -> None:
        self._recent.append(goal)
        self._widest = max(self._widest, goal)
        self.told_to_close |= bool(
            holding or goal < min(self._widest - CLOSED_BY, self._grasping_below)
        )
        if self._closed:
            self._extreme = min(self._extreme, goal)
            if goal > self._extreme + CLOSED_BY and not holding:
                self._closed, self._extreme = False, goal
            return
        # Narrowing the jaws in the air, or not as far as the tube's width, is only preparation.
        self._extreme = max(self._extreme, goal) if low else goal
        if goal >= max(self._recent) - JITTER:
            self._hovered_until_closing_s = self.hover_s
        if holding or goal < min(self._extreme - CLOSED_BY, self._grasping_below):
            # Closing is only certain some way in; the hover ended where it began.
            self._closed, self._extreme = True, goal
            self.hover_s = self._hovered_until_closing_s
