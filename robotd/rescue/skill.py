"""The rescue: one motion from wherever the policy stopped to the lifted tube."""

from itertools import chain, repeat, takewhile

import numpy as np

from robotd.arm import GRIPPER, Pose
from robotd.arm.geometry import Geometry
from robotd.arm.grip import EMPTY_WITHIN
from robotd.motion.follower import Follower
from robotd.motion.paths import Via, path, raised, with_gripper
from robotd.motion.script import CLOSE_TICKS, Attempt, GiveUp, Goals, Script
from robotd.protocol import TICK_HZ
from robotd.protocol.frames import DriverName
from robotd.rescue.grasp import TIP_HEIGHT_M, Grasp
from robotd.workspace.rig import Rig

CLOSE_BEFORE_END_TICKS = 12  # the jaws start while the arm still moves, so nothing pauses
ARRIVE_TICKS = 6  # twice the servos' lag
HELD_UP_M = 0.008  # jaws that stay this far above their spot have come down on something
LIFT_M_S = 0.13
HOLD_S = 3.0  # the judge ends the run long before, if the tube is up
LOOK_S = 2.0


class Rescue(Script):
    """Users' skills derive from this, so its public names are in docs/skills.md."""

    name: DriverName = "expert"

    def __init__(self, geometry: Geometry, rig: Rig) -> None:
        super().__init__(geometry)
        self.rig = rig
        self._contact = 0.0
        self.tries = 0

    def run(self) -> Goals:
        while self.tries < self.now.settings.grip.tries:
            keep_grip = self.now.holding and not self.tries
            if self.tries or not (keep_grip or self.now.tube):
                yield from self.look_again()
            self.begin_try()
            if keep_grip or (yield from self.grasp(self.now.settings.grip.aim)):
                yield from self.lift()
            self.note("miss", number=self.tries)
        raise GiveUp(f"The expert did not get the tube up. Tries: {self.tries}.")

    def begin_try(self) -> None:
        self.tries += 1
        self.note("try", number=self.tries)
        self._contact = self.now.state[GRIPPER]

    def look_again(self) -> Goals:
        """The tube is not where it was thought to be, and the arm hides the place."""
        if self.now.holding:
            raise GiveUp("The jaws are blocked, but the tube did not come up.")
        home = np.array(self.rig.home)
        yield from self.move_jaws(max(self.now.action[GRIPPER], home[GRIPPER]))
        yield from self.travel(home)
        yield from self.look(LOOK_S)

    def grasp(self, aim: float) -> Attempt:
        """Reach around the tube and close. True if the jaws met it."""
        if not self.now.tube:
            raise GiveUp("The tube is out of sight.")
        look, follower = self.rig.tube, Follower(self.now)
        tube, along_m = self.now.tube, aim * look.length_m
        grasp = Grasp(self.geometry, look, tube, along_m, follower.start)
        poses = path(self.geometry, follower.start, grasp.approach(follower.start))
        for pose in poses[:-CLOSE_BEFORE_END_TICKS]:
            yield follower.goal(pose, self.now.state)

        self.note("closing", aim_m=tube.point(along_m).tolist())
        last = poses[-CLOSE_BEFORE_END_TICKS:]
        return (yield from self._close(list(last), grasp.width_m, follower))

    def close(self) -> Attempt:
        """Close the jaws where they are. True if they met the tube."""
        follower = Follower(self.now)
        return (yield from self._close([follower.start], self.rig.tube.diameter_m, follower))

    def _close(self, poses: list[Pose], width_m: float, follower: Follower) -> Attempt:
        missed = max(
            self.geometry.gripper_for(width_m / 2), self.geometry.gripper_closed + EMPTY_WITHIN
        )
        arrived = takewhile(self._is_down, repeat(poses[-1], CLOSE_TICKS))
        along = chain(poses, repeat(poses[-1], ARRIVE_TICKS), arrived)
        if met := (yield from self.close_jaws(along, missed, follower)):
            self._contact = self.now.state[GRIPPER]
            self.note("contact", gripper=self._contact)
        elif not self._is_down(poses[-1]):  # pressing on would end the session as a blocked joint
            eased = with_gripper(self.now.state, self.now.action[GRIPPER])
            yield from path(self.geometry, self.now.action, [Via(eased)])
        return met

    def _is_down(self, pose: Pose) -> bool:
        return self.geometry.height_m(self.now.state) - self.geometry.height_m(pose) < HELD_UP_M

    def lift(self, hold_s: float = HOLD_S) -> Goals:
        """Squeeze, lift and hold. Returns if the tube is lost, or is held but not judged lifted."""
        start, grip = self.now.action, self.now.settings.grip
        height_m = TIP_HEIGHT_M + grip.lift_height_m
        # Planned from the goal, which stands above the arm by its sag.
        height_m += self.geometry.height_m(start) - self.geometry.height_m(self.now.state)
        vias = raised(self.geometry, start, height_m, LIFT_M_S) or [Via(start)]
        poses = path(self.geometry, start, vias)
        for tick, pose in enumerate(chain(poses, repeat(poses[-1], round(hold_s * TICK_HZ)))):
            if tick >= len(poses) and not self.now.holding:
                return
            yield with_gripper(pose, self.squeezed(self._contact))


class Fetch(Rescue):
    """Picks up a tube that lies astray, for the reset to lay it out."""

    name: DriverName = "system"

    def run(self) -> Goals:
        self.begin_try()
        if (yield from self.grasp(self.now.settings.grip.aim)):
            yield from self.lift(hold_s=0.2)
