"""The arm's part of the calibration: tap the table, wave, and lay the tube at a dozen spots."""

from dataclasses import dataclass
from math import atan2, pi, radians

import numpy as np

from robotd.arm import PAN, ROLL, Pose
from robotd.arm.calibration import Calibration
from robotd.arm.geometry import Geometry, Mounting
from robotd.errors import RobotdError
from robotd.motion.paths import with_gripper
from robotd.motion.script import GiveUp
from robotd.rescue.grasp import TIP_HEIGHT_M, jaws_at
from robotd.rescue.reset import Pickup, Reset
from robotd.survey.by_hand import Shown
from robotd.survey.errands import PACE, Left, Offer, Photograph, Pinch, Probe, Take
from robotd.survey.fit import Problem, Wave, in_jaws
from robotd.survey.silhouettes import patches
from robotd.survey.stage import Operator, Stage
from robotd.vision.pictures import Pixels, decode
from robotd.vision.tube import TubePose
from robotd.workspace.rig import Area

# Distance from the base, bearing, and the hand's pitch in degrees.
TAPS = [
    (0.20, 0.0, 90), (0.15, 0.0, 90), (0.21, 0.5, 90), (0.26, 0.0, 90),
    (0.32, 0.0, 55), (0.26, 0.0, 60), (0.21, -0.5, 90), (0.21, 0.0, 72),
]  # fmt: skip
ABOVE_M = 0.04
WAVES_M = [(0.29, -0.08, 0.17), (0.34, 0.0, 0.10), (0.29, 0.08, 0.17)]
WAVE_JAWS = 8.0, 32.0
TURNS_DEG = (0, 65, -65, 35, -35)  # of the wrist, from spot to spot
OFFERED_GAP_M = 0.05


@dataclass(frozen=True)
class Album:
    """Everything that the arm found out, before the tube's pictures are read."""

    problem: Problem
    arm: Mounting
    empty: Pixels
    laid: list[tuple[Left, Photograph]]


def pixels_of(photograph: Photograph) -> Pixels:
    if (pixels := decode(photograph.picture.jpeg)) is None:
        raise RobotdError("The overhead camera sent a corrupt picture. Run `robotd doctor`.")
    return pixels


def require_reachable(calibration: Calibration, area: Area) -> None:
    """Before anything moves."""
    (near_m, far_m), (right_m, left_m) = area.x_m, area.y_m
    if near_m < 0.14 or far_m - near_m < 0.04 or left_m - right_m < 0.08:
        raise RobotdError("The area must begin at x = 0.14 m or later, and span 4 by 8 cm or more.")
    try:
        for spot in _spots(area):
            jaws_at(Geometry(calibration, None), spot.point(0), 0.0, spot.heading, np.zeros(6))
    except GiveUp as reason:
        raise RobotdError(f"{reason} Choose a smaller area with --x and --y.") from None


class Routine:
    def __init__(self, stage: Stage, operator: Operator, shown: Shown, camera: str) -> None:
        self._stage, self._operator, self._shown, self._camera = stage, operator, shown, camera
        self._calibration = stage.controller.arm.bus.calibration
        self._use(Mounting(table_z_m=shown.table_z_m))

    def run(self, area: Area) -> Album:
        self._operator.tell("Photographing the empty table and closing the jaws.")
        self._photograph(self._shown.home)
        closed = self._stage.perform(Pinch(self._geometry)).closed
        self._use(Mounting(table_z_m=self._shown.table_z_m, gripper_closed=closed))
        touches = [self._tap(number, closed) for number in range(len(TAPS))]
        self._operator.tell("Waving to the camera.")
        waves = [wave for position_m in WAVES_M if (wave := self._wave(position_m))]
        empty = pixels_of(self._photograph(self._shown.home))
        problem = Problem(self._calibration, closed, empty.shape[1::-1], touches, waves, [])
        self._use(arm := problem.solve_arm(self._shown.table_z_m))
        laid = self._lay_out(area)
        self._stage.perform(Reset(self._geometry, None, None, self._shown.park, 0.5, releases=True))
        return Album(problem, arm, empty, laid)

    def _use(self, mounting: Mounting) -> None:
        self._geometry = Geometry(self._calibration, mounting)

    def _photograph(self, pose: Pose | None) -> Photograph:
        return self._stage.perform(Photograph(self._geometry, self._camera, pose))

    def _reach(self, x_m: float, y_m: float, height_m: float, pitch: float, like: Pose) -> Pose:
        position = np.array([x_m, y_m, self._geometry.table_z_m + height_m])
        if (pose := self._geometry.reach(position, pitch, like)) is None:
            raise RobotdError(
                f"The joints' ranges do not reach x={x_m:.2f} m, y={y_m:.2f} m. "
                "Run `lerobot-calibrate` again and sweep every joint from stop to stop."
            )
        return pose

    def _tap(self, number: int, closed: float) -> Pose:
        self._operator.tell(f"Tapping the table, {number + 1} of {len(TAPS)}.")
        distance_m, bearing, pitch_deg = TAPS[number]
        x_m, y_m = distance_m * np.cos(bearing), distance_m * np.sin(bearing)
        like = with_gripper(np.zeros(6), closed + 2)
        above = self._reach(x_m, y_m, ABOVE_M + 0.006, radians(pitch_deg), like)
        return self._stage.perform(Probe(self._geometry, above)).touch

    def _wave(self, position_m: tuple[float, float, float]) -> Wave | None:
        pose = self._reach(*position_m, 0.3, -70.0 * np.eye(6)[ROLL])
        shut, opened = (self._photograph(with_gripper(pose, jaws)) for jaws in WAVE_JAWS)
        one, other = pixels_of(shut), pixels_of(opened)
        changed = [np.argwhere(each).mean(axis=0)[::-1] for each in patches(one, other)]
        return Wave((shut.pose, opened.pose), np.array(changed)) if changed else None

    def _lay_out(self, area: Area) -> list[tuple[Left, Photograph]]:
        geometry, stage, spots, laid = self._geometry, self._stage, _spots(area), []
        like = with_gripper(np.zeros(6), geometry.gripper_for(OFFERED_GAP_M))
        middle = np.mean([area.x_m, area.y_m], axis=1)
        above, low = (jaws_at(geometry, middle, z, -pi / 2, like) for z in (0.05, TIP_HEIGHT_M))
        stage.perform(Offer(geometry, above, low))
        self._operator.ask("tube", stage.idle)
        take = Take(geometry)
        for number, spot in enumerate(spots, start=1):
            self._operator.tell(f"Laying the tube at spot {number} of {len(spots)}.")
            pose = stage.perform(take).pose
            pickup = Pickup(pose, in_jaws(geometry, pose))
            reset = stage.perform(Reset(geometry, pickup, spot, self._shown.home, PACE))
            if reset.let_go_at is None:
                raise RobotdError("The jaws lost the tube. Raise grip.squeeze in skills/.")
            left = Left(reset.let_go_at, np.sign(reset.let_go_at[PAN] - pose[PAN]))
            laid.append((left, self._photograph(None)))
            take = Take(geometry, left)
        return laid


def _spots(area: Area) -> list[TubePose]:
    """A grid a little larger than the area, that ends inside it."""
    xs_m = np.linspace(area.x_m[0] - 0.005, area.x_m[1] + 0.015, 3)[[0, 2, 1]]
    ys_m = np.linspace(area.y_m[0] - 0.015, area.y_m[1] + 0.015, 4)[[0, 2, 3, 1]]
    grid = [(x_m, y_m) for x_m in xs_m for y_m in ys_m]
    return [
        TubePose(x_m, y_m, atan2(y_m, x_m) - pi / 2 + radians(TURNS_DEG[i % len(TURNS_DEG)]))
        for i, (x_m, y_m) in enumerate(grid)
    ]
