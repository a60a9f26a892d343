"""The one gate that every command passes on its way to the servos."""

from dataclasses import dataclass

import numpy as np

from robotd.arm import ELBOW, LIFT, WRIST, Pose
from robotd.arm.geometry import Geometry
from robotd.protocol import TICK_S

MAX_SPEED = 180.0  # degrees or gripper units a second; an unloaded servo manages 270
MAX_ACCELERATION = 1800.0  # full speed after three ticks
MAX_STEP = MAX_SPEED * TICK_S
MAX_STEP_GROWTH = MAX_ACCELERATION * TICK_S**2
# How far below the table a command may point. An unmeasured arm can be 15 mm off the CAD model,
# and a floor above its real table would fail every grasp. If it is found resting even lower, the
# table is there too.
FLOOR_M, UNMEASURED_FLOOR_M = -0.003, (-0.04, -0.02)
PITCH_JOINTS = (LIFT, ELBOW, WRIST)


@dataclass(frozen=True)
class Limited:
    goal: Pose
    flags: list[str]


class Limiter:
    def __init__(self, geometry: Geometry, goal: Pose) -> None:
        self._geometry = geometry
        guessed_m = float(np.clip(geometry.height_m(goal), *UNMEASURED_FLOOR_M))
        self._floor_m = FLOOR_M if geometry.measured else guessed_m
        self.restart(goal)

    def restart(self, goal: Pose) -> None:
        self.goal = goal
        self._step = np.zeros_like(goal)

    def limit(self, requested: Pose) -> Limited:
        if not np.isfinite(requested).all():
            self.restart(self.goal)
            return Limited(self.goal, ["non_finite"])
        # An arm found outside its range or under the floor may stay there, but go no further.
        low = np.minimum(self._geometry.low, self.goal)
        high = np.maximum(self._geometry.high, self.goal)
        in_range = np.clip(requested, low, high)
        # Braking is never limited, so the goal cannot overshoot what was asked for.
        down = np.clip(self._step - MAX_STEP_GROWTH, -MAX_STEP, -MAX_STEP_GROWTH)
        up = np.clip(self._step + MAX_STEP_GROWTH, MAX_STEP_GROWTH, MAX_STEP)
        low, high = np.maximum(low, self.goal + down), np.minimum(high, self.goal + up)
        in_speed = np.clip(in_range, low, high)
        goal = self._above_table(in_speed, low, high)
        stages = {
            "range": (requested, in_range),
            "speed": (in_range, in_speed),
            "table": (in_speed, goal),
        }
        self._step, self.goal = goal - self.goal, goal
        return Limited(goal, [flag for flag, (old, new) in stages.items() if (old != new).any()])

    def _above_table(self, goal: Pose, low: Pose, high: Pose) -> Pose:
        """Slide along the floor rather than freeze on it, which would pass for a stall."""
        height_m = self._geometry.height_m
        if (reached_m := height_m(goal)) >= self._floor_m:
            return goal
        floor_m = min(self._floor_m, height_m(self.goal))
        for _ in range(4):
            if reached_m >= floor_m:
                return goal
            slope = np.zeros_like(goal)
            for joint in PITCH_JOINTS:
                slope[joint] = (height_m(goal + 0.01 * np.eye(6)[joint]) - reached_m) / 0.01
            rise = slope * (floor_m + 1e-4 - reached_m) / max(float(slope @ slope), 1e-12)
            goal = np.clip(goal + rise, low, high)
            reached_m = height_m(goal)
        return goal if reached_m >= floor_m else self.goal
