"""Housekeeping between runs: put down what is held, then go home or park."""

from dataclasses import dataclass
from math import pi

import numpy as np

from robotd.arm import GRIPPER, Pose
from robotd.arm.geometry import Geometry
from robotd.motion.follower import Follower
from robotd.motion.paths import Via, at_height, moved, path, raised, with_gripper
from robotd.motion.script import CLEAR_HEIGHT_M, RISE_M_S, GiveUp, Goals, Script
from robotd.protocol import JOINTS, TICK_HZ
from robotd.rescue.grasp import DESCENT_M_S, TIP_HEIGHT_M, jaws_at
from robotd.vision.tube import TubePose
from robotd.workspace.rig import Area

CARRY_HEIGHT_M = 0.05
LET_GO_M = 0.016
STEP_BACK_M = 0.005  # so that the fixed jaw does not drag the tube up with it
SETTLE_S = 0.2
ARRIVED_WITHIN_DEG = 6.0
AREA_MARGIN_M = 0.04
LOOK_S = 3.0


@dataclass(frozen=True)
class Pickup:
    """The arm's pose when its jaws closed on something, and where the tube lay then."""

    pose: Pose
    tube: TubePose | None


class Reset(Script):
    """Lays a held tube at `spot`, or without one where it came from, and goes to `end`."""

    def __init__(
        self,
        geometry: Geometry,
        pickup: Pickup | None,
        spot: TubePose | None,
        end: Pose,
        pace: float,
        releases: bool = False,
    ) -> None:
        super().__init__(geometry)
        self._pickup, self._spot, self._end, self._pace = pickup, spot, end, pace
        self.releases = releases
        self.let_go_at: Pose | None = None

    def run(self) -> Goals:
        yield from self.wait(SETTLE_S)
        if self.now.holding and self._pickup:
            yield from self._lay(self._target(self._pickup))
        yield from self.travel(self._end, self._pace)
        yield from self.wait(SETTLE_S)
        if (off := np.abs(self.now.state - self._end)[:GRIPPER]).max() > ARRIVED_WITHIN_DEG:
            raise GiveUp(f"{JOINTS[off.argmax()]} stopped {off.max():.0f}° short. Is it blocked?")

    def _target(self, pickup: Pickup) -> Pose:
        geometry, height_m = self.geometry, self.geometry.height_m(pickup.pose)
        if height_m > CLEAR_HEIGHT_M:  # it was handed over, or held when the daemon started
            lowered = at_height(geometry, pickup.pose, TIP_HEIGHT_M if geometry.measured else 0.02)
            if lowered is None:
                raise GiveUp("The jaws hold something and cannot put it down here. Take it out.")
            return lowered
        if not (self._spot and pickup.tube):
            return pickup.pose
        tool, tube = geometry.tool(pickup.pose), pickup.tube
        left = np.array([-tube.axis[1], tube.axis[0]])
        side = 1 if tool.opening[:2] @ left > 0 else -1
        along_m = float((tool.position[:2] - tube.point(0)) @ tube.axis)
        point = self._spot.point(along_m, -side * geometry.gap_m(pickup.pose[GRIPPER]) / 2)
        heading = self._spot.heading + (pi if side < 0 else 0)
        return jaws_at(geometry, point, max(height_m, TIP_HEIGHT_M), heading, pickup.pose)

    def _lay(self, target: Pose) -> Goals:
        geometry, follower = self.geometry, Follower(self.now)
        target = with_gripper(target, follower.start[GRIPPER])
        vias = [
            *raised(geometry, follower.start, CARRY_HEIGHT_M, RISE_M_S),
            *raised(geometry, target, CARRY_HEIGHT_M, 0.15),
            Via(target, DESCENT_M_S),
        ]
        poses = path(geometry, follower.start, vias, self._pace)
        for pose in [*poses, *[target] * round(SETTLE_S * TICK_HZ)]:
            yield with_gripper(follower.goal(pose, self.now.state), self.now.action[GRIPPER])
        self.let_go_at = self.now.state if self.now.holding else None
        gap_m = min(geometry.gap_m(self.now.state[GRIPPER]) + LET_GO_M, 0.1)
        gripper = max(geometry.gripper_for(gap_m), self.now.state[GRIPPER])
        opened = with_gripper(self.now.action, gripper)
        back = moved(geometry, opened, -STEP_BACK_M * geometry.tool(opened).opening * (1, 1, 0))
        vias = [Via(opened), *([] if back is None else [Via(back, 0.05)])]
        yield from path(geometry, self.now.action, vias)


class Look(Script):
    """Sees the tube before the run, while the arm does not hide it yet.

    Without an `area` no expert will drive, and only swapped cameras matter.
    """

    def __init__(self, geometry: Geometry, area: Area | None) -> None:
        super().__init__(geometry)
        self._area = area

    def run(self) -> Goals:
        if not self._area:
            yield from self.look(LOOK_S, lambda sight: not sight.swapped)
            return
        yield from self.look(LOOK_S)
        assert self.now.tube
        middle = self.now.tube.point(0)
        nearest = middle.clip(*np.transpose([self._area.x_m, self._area.y_m]))
        if np.abs(middle - nearest).max() > AREA_MARGIN_M:
            raise GiveUp("The tube lies outside the test area. Move it back.")
