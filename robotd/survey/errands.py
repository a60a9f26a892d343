"""The calibration's motions. Each keeps what it measured."""

from dataclasses import dataclass
from itertools import repeat
from statistics import median

import numpy as np

from robotd.arm import GRIPPER, PAN, Pose
from robotd.arm.geometry import Geometry
from robotd.motion.follower import Follower
from robotd.motion.paths import Via, at_height, path, with_gripper
from robotd.motion.script import CLOSE_TICKS, GiveUp, Goals, Script
from robotd.protocol import TICK_HZ
from robotd.rescue.grasp import DESCENT_M_S, FIXED_JAW_CLEARANCE_M, Grasp
from robotd.rescue.reset import SETTLE_S
from robotd.survey.fit import in_jaws
from robotd.vision.pictures import Picture
from robotd.vision.tube import TubeLook

PACE = 0.7
PROBE_M_S, PROBE_DEPTH_M = 0.018, 0.04
GETTING_GOING_TICKS = 15
TOUCHING_M, PRESSING_M = 0.003, 0.011  # how much further than usual the arm trails its goal
STILL_S = 0.5  # for the arm to stop swaying and the camera to show it
RUN_UP_DEG = 15.0


class Photograph(Script):
    def __init__(self, geometry: Geometry, camera: str, pose: Pose | None) -> None:
        super().__init__(geometry)
        self._camera, self._pose = camera, pose

    def run(self) -> Goals:
        if self._pose is not None:
            yield from self.travel(self._pose, PACE)
        yield from self.wait(STILL_S)
        since = self.now.t
        while not ((picture := self.now.pictures.get(self._camera)) and picture.t >= since):
            if self.now.t - since > 10:
                raise GiveUp(f"Camera {self._camera} sends no pictures. Run `robotd doctor`.")
            yield self.now.action
        self.picture: Picture = picture
        self.pose = self.now.state


class Pinch(Script):
    """Closes the empty jaws."""

    def run(self) -> Goals:
        yield from self.move_jaws(15.0)
        yield from self.wait(SETTLE_S)
        follower = Follower(self.now)
        yield from self.close_jaws(repeat(follower.start, CLOSE_TICKS), -1.0, follower)
        yield from self.wait(SETTLE_S)
        self.closed = float(self.now.state[GRIPPER])
        yield from self.move_jaws(self.closed + 2)
        if self.closed > 10:
            raise GiveUp(f"The jaws stop at {self.closed:.0f} of 100. Take out what is in them.")


class Probe(Script):
    """Lowers the jaws from `above` until the table holds them back."""

    def __init__(self, geometry: Geometry, above: Pose) -> None:
        super().__init__(geometry)
        self._above = above

    def run(self) -> Goals:
        geometry = self.geometry
        yield from self.travel(self._above, PACE)
        below = at_height(geometry, self._above, -PROBE_DEPTH_M)
        vias = [] if below is None else [Via(below, PROBE_M_S)]
        trace: list[tuple[float, Pose]] = []
        for tick, goal in enumerate(path(geometry, self._above, vias or [Via(self._above)])):
            yield goal
            if tick < GETTING_GOING_TICKS:
                continue
            trailing_m = geometry.height_m(self.now.state) - geometry.height_m(goal)
            trace.append((trailing_m, self.now.state))
            usual_m = median(each for each, _ in trace[: max(5, len(trace) - TICK_HZ // 2)])
            if trailing_m > usual_m + PRESSING_M:
                # Pressing takes up the gears' play, so the pose of the first touch is the true one.
                self.touch = [pose for each, pose in trace if each < usual_m + TOUCHING_M][-1]
                yield from path(geometry, goal, [Via(self._above, DESCENT_M_S)])
                return
        yield from self.travel(self._above, PACE)
        raise GiveUp("The jaws found no table where you showed it. Is the base clamped flat on it?")


class Offer(Script):
    """Stands the open jaws on the table."""

    def __init__(self, geometry: Geometry, above: Pose, low: Pose) -> None:
        super().__init__(geometry)
        self._above, self._low = above, low

    def run(self) -> Goals:
        yield from self.travel(self._above, PACE)
        follower = Follower(self.now)
        poses = path(self.geometry, follower.start, [Via(self._low, DESCENT_M_S)], PACE)
        for pose in [*poses, *[self._low] * (TICK_HZ // 2)]:
            yield follower.goal(pose, self.now.state)


@dataclass(frozen=True)
class Left:
    """How the jaws let go of the tube."""

    pose: Pose
    swing: float


class Take(Script):
    """Closes on the tube: where the jaws are, or where they `left` it."""

    def __init__(self, geometry: Geometry, left: Left | None = None) -> None:
        super().__init__(geometry)
        self._left = left

    def run(self) -> Goals:
        vias = []
        if left := self._left:
            # All that a blind grasp has to know of the tube is its width.
            width_m = self.geometry.gap_m(left.pose[GRIPPER])
            sizes = dict.fromkeys(("diameter_m", "crimp_width_m", "cap_width_m"), width_m)
            plain = TubeLook.model_construct(None, length_m=0.1, cap_length_m=0.01, **sizes)
            grasp = Grasp(self.geometry, plain, in_jaws(self.geometry, left.pose), 0.0, left.pose)
            # From the same side as before, so that the play does not shift the grip along it.
            beside = (
                grasp.pose(FIXED_JAW_CLEARANCE_M, 0.06) - left.swing * RUN_UP_DEG * np.eye(6)[PAN]
            )
            yield from self.travel(beside, PACE)
            vias = grasp.approach(beside)
        follower = Follower(self.now)
        poses = path(self.geometry, follower.start, vias or [Via(follower.start)], PACE)
        for pose in poses:
            yield follower.goal(pose, self.now.state)
        empty = self.geometry.gripper_for(0.008)
        if not (yield from self.close_jaws(repeat(poses[-1], CLOSE_TICKS), empty, follower)):
            raise GiveUp("The jaws closed on nothing. If the tube rolls away, lay a mat under it.")
        self.pose = self.now.state
        for _ in range(TICK_HZ // 3):
            yield with_gripper(self.now.action, self.squeezed(self.pose[GRIPPER]))
