"""One least-squares fit of the joints' zeros, the table's height and the camera to all evidence.

The table fixes the pitch joints, the laid tube ties the picture to the table, and the jaw, seen
high above it, tells where the camera hangs. The pan's zero cannot be told from a turned camera,
and need not be.
"""

from dataclasses import dataclass, replace
from math import atan2, pi, radians, remainder

import cv2
import numpy as np
from scipy.optimize import least_squares

from robotd.arm import GRIPPER, PAN, Pose, Vector
from robotd.arm.calibration import Calibration
from robotd.arm.geometry import Geometry, Mounting
from robotd.arm.kinematics import JAW_PIVOT_M
from robotd.vision.tube import TubePose

# The unknowns.
ZEROS, ROLL_ZERO, TABLE_Z, ALONG, ASIDE = np.s_[:4], 3, 4, 5, 6
TURN, SHIFT, LOG_FOCAL, PLAY, CREEP = np.s_[7:10], np.s_[10:13], 13, 14, 15
# How far each kind of evidence, and each unknown, is expected to be off.
TOUCH_M, LAID_M, HEADING_RAD, JAW_WIDTHS = 0.001, 0.0015, radians(3), 0.015
ZEROS_DEG, PLAY_DEG = np.array([3.0, 3.0, 3.0, 60.0]), 0.5
ASIDE_M, FOCAL_SHARE, CREEP_M = 0.002, 0.35, 0.001


@dataclass(frozen=True)
class Laid:
    pose: Pose  # as the jaws let go
    swing: float  # 1 or -1, the way that the pan had turned; its gears' play depends on that
    tips: Vector  # two pixels on the tube's axis, as far from its middle
    regrasps: int  # before it; with each, the grip may creep along the tube


@dataclass(frozen=True)
class Wave:
    poses: tuple[Pose, Pose]  # with the jaws shut and open
    changed: Vector  # the middle of each patch that changed, in pixels; one is the jaw


def in_jaws(geometry: Geometry, pose: Pose, aside_m: float = 0.0) -> TubePose:
    """The point of the tube that they hold. They open to the left of its heading."""
    tool = geometry.tool(pose)
    x_m, y_m, _ = tool.position + tool.opening * (geometry.gap_m(pose[GRIPPER]) / 2 + aside_m)
    return TubePose(x_m, y_m, atan2(-tool.opening[0], tool.opening[1]))


@dataclass(frozen=True)
class Problem:
    calibration: Calibration
    gripper_closed: float
    size: tuple[int, int]
    touches: list[Pose]
    waves: list[Wave]
    laid: list[Laid]
    tube_height_m: float = 0.01

    def solve_arm(self, table_z_m: float) -> Mounting:
        """From the touches alone."""
        start = np.array([0, 0, 0, 0, table_z_m])
        return self.mounting(least_squares(self._arm_errors, start, x_scale="jac").x)

    def solve(self, arm: Mounting) -> Vector:
        """A wrist calibrated half a turn round lays the tube alike, so both are tried."""
        first = self._first_guess(arm)
        other = first.copy()
        other[ROLL_ZERO] -= np.copysign(180, first[ROLL_ZERO])
        return min(map(self.refine, (first, other)), key=self._cost)

    def refine(self, x: Vector) -> Vector:
        return least_squares(self._errors, x, x_scale="jac", loss="soft_l1", f_scale=2, ftol=1e-4).x

    def held_out_m(self, x: Vector) -> Vector:
        """For each spot, how far from the tube a map made without that spot would send the jaws."""
        errors = []
        for index, spot in enumerate(self.laid):
            without = replace(self, laid=self.laid[:index] + self.laid[index + 1 :]).refine(x)
            errors.append(np.linalg.norm(self._misses(without, [spot])[0, :2]))
        return np.array(errors)

    def mounting(self, x: Vector) -> Mounting:
        lift, elbow, wrist, roll = x[ZEROS].tolist()
        return Mounting.model_construct(  # the solver may pass through any values
            joint_zero_deg=(0.0, lift, elbow, wrist, roll),
            table_z_m=float(x[TABLE_Z]),
            gripper_closed=self.gripper_closed,
        )

    def projection(self, x: Vector) -> Vector:
        return self._lens(x[LOG_FOCAL]) @ np.column_stack([cv2.Rodrigues(x[TURN])[0], x[SHIFT]])

    def _geometry(self, x: Vector) -> Geometry:
        return Geometry(self.calibration, self.mounting(x))

    def _lens(self, log_focal: float) -> Vector:
        (width, height), focal = self.size, self.size[0] * np.exp(log_focal)
        return np.array([(focal, 0, (width - 1) / 2), (0, focal, (height - 1) / 2), (0, 0, 1)])

    def _first_guess(self, arm: Mounting) -> Vector:
        x = np.zeros(CREEP + 1)
        x[ZEROS], x[TABLE_Z] = arm.joint_zero_deg[1:], arm.table_z_m
        held = [in_jaws(self._geometry(x), spot.pose).point(0) for spot in self.laid]
        points = np.column_stack([held, np.full(len(held), arm.table_z_m + self.tube_height_m)])
        pixels = np.array([spot.tips.mean(axis=0) for spot in self.laid])
        _, turn, shift = cv2.solvePnP(
            points, pixels, self._lens(0), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
        x[TURN], x[SHIFT] = turn.ravel(), shift.ravel()
        twice = np.exp(2j * self._misses(x, self.laid)[:, 2]).mean()
        x[ROLL_ZERO] += np.degrees(np.angle(twice)) / 2
        return x

    def _cost(self, x: Vector) -> float:
        return float(np.log1p(self._errors(x) ** 2 / 4).sum())

    def _errors(self, x: Vector) -> Vector:
        laid = self._misses(x, self.laid) / (LAID_M, LAID_M, HEADING_RAD)
        beliefs = (
            x[ASIDE] / ASIDE_M,
            x[LOG_FOCAL] / FOCAL_SHARE,
            x[PLAY] / PLAY_DEG,
            x[CREEP] / CREEP_M,
        )
        return np.concatenate([self._arm_errors(x), laid.ravel(), self._jaw_errors(x), beliefs])

    def _arm_errors(self, x: Vector) -> Vector:
        heights_m = np.array([*map(self._geometry(x).height_m, self.touches)])
        return np.concatenate([heights_m / TOUCH_M, x[ZEROS] / ZEROS_DEG])

    def _misses(self, x: Vector, spots: list[Laid]) -> Vector:
        """Where the camera saw the tube, less where the arm laid it: x, y and heading."""
        matrix, geometry, misses = self.projection(x), self._geometry(x), []
        on_plane = matrix[:, 2:] @ (x[TABLE_Z] + self.tube_height_m, 1)
        to_table = np.linalg.inv(np.column_stack([matrix[:, :2], on_plane]))
        for spot in spots:
            held = in_jaws(geometry, spot.pose + spot.swing * x[PLAY] * np.eye(6)[PAN], x[ASIDE])
            a, b = cv2.perspectiveTransform(spot.tips[None], to_table)[0]
            turn = remainder(atan2(*(b - a)[::-1]) - held.heading, pi)
            seen = TubePose(*(a + b) / 2, held.heading + turn)  # type: ignore[call-arg]
            along_m = x[ALONG] + spot.regrasps * x[CREEP]
            misses.append([*(seen.point(along_m) - held.point(0)), turn])
        return np.array(misses)

    def _jaw_errors(self, x: Vector) -> Vector:
        geometry, matrix, errors = self._geometry(x), self.projection(x), []
        for wave in self.waves:
            points = []
            for pose in wave.poses:
                tool = geometry.tool(pose)
                pivot = tool.joints[3] + JAW_PIVOT_M @ np.array([tool.approach, tool.opening])
                points += [0.4 * pivot + 0.6 * tool.jaw_tips(geometry.jaw_rad(pose[GRIPPER]))[1]]
            column, row, depth = matrix @ (*np.mean(points, axis=0), 1)
            off = (wave.changed - (column / depth, row / depth)) / self.size[0] / JAW_WIDTHS
            errors += off[np.linalg.norm(off, axis=1).argmin()].tolist()
        return np.array(errors)
