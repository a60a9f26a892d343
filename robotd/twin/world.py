"""The twin's physics, with six servos on a wire as its only way in."""

from collections.abc import Sequence
from math import atan2, cos, degrees, pi, sin

import mujoco
import numpy as np

from robotd.arm import GRIPPER, ROLL, Vector
from robotd.arm.calibration import Calibration, ServoCalibration
from robotd.arm.kinematics import JAW_CLOSED_RAD
from robotd.arm.registers import TICKS_PER_TURN
from robotd.protocol import JOINTS
from robotd.twin import scene
from robotd.twin.faults import Faults
from robotd.twin.mishaps import Mishaps
from robotd.twin.servo import Servo
from robotd.twin.variation import Variation
from robotd.twin.wire import Wire
from robotd.vision.tube import TubePose

TICKS_PER_RAD = TICKS_PER_TURN / (2 * pi)
STEPS_PER_DRIVE = 4
DRIVE_S = STEPS_PER_DRIVE * scene.STEP_S
JAW_FLEX_TICKS = 20  # a hand sweeping the range presses the jaws this far past touching
REST_DEG = (0.0, -98.0, 90.0, 62.0, 0.0, -5.0)  # CAD angles


class World:
    def __init__(self, variation: Variation) -> None:
        self.variation = variation
        self.model = mujoco.MjModel.from_xml_string(scene.mjcf(variation))
        self.data = mujoco.MjData(self.model)
        self.calibration = _calibration(variation)
        self.servos = [Servo(servo) for servo in self.calibration.servos]
        self.faults = Faults(variation.seed)
        self.wire = Wire(list(self.servos), self.faults)
        self._mishaps = Mishaps(self.faults, self.servos, self.model, self.data)
        self._qpos = [self.model.joint(name).qposadr[0] for name in JOINTS]
        self._qvel = [self.model.joint(name).dofadr[0] for name in JOINTS]
        # The angle of each shaft at which it reads `_zero_ticks`.
        self._zero_rad = np.append(np.radians(variation.joint_zero_deg), JAW_CLOSED_RAD)
        self._zero_ticks = np.array(
            [(servo.range_min + servo.range_max) / 2 for servo in self.calibration.servos]
        )
        self._zero_ticks[GRIPPER] = self.calibration.gripper.range_min + JAW_FLEX_TICKS
        self._drives = 0
        self.pose_by_hand([*REST_DEG[:ROLL], variation.joint_zero_deg[ROLL], REST_DEG[GRIPPER]])
        self.place_tube(variation.tube)
        self.advance_to(1.0)  # the limp arm and the tube settle
        self._drives = 0
        self.faults.advance_to(0.0)

    def advance_to(self, t: float) -> None:
        while (self._drives + 0.5) * DRIVE_S < t:
            self.faults.advance_to(self._drives * DRIVE_S)
            self._mishaps.apply(DRIVE_S)
            ticks = self._ticks(self.data.qpos[self._qpos]).tolist()
            speeds = (self.data.qvel[self._qvel] * TICKS_PER_RAD).tolist()
            shafts = zip(self.servos, ticks, speeds, strict=True)
            self.data.ctrl = [servo.drive(at, speed, DRIVE_S) for servo, at, speed in shafts]
            mujoco.mj_step(self.model, self.data, STEPS_PER_DRIVE)
            self._drives += 1

    def place_tube(self, pose: TubePose) -> None:
        z_m = self.variation.table_z_m + self.variation.tube_diameter_m / 2
        tube = self.data.joint("tube")
        tube.qpos = (pose.x_m, pose.y_m, z_m, cos(pose.heading / 2), 0, 0, sin(pose.heading / 2))
        tube.qvel = 0

    def put_tube_back(self) -> None:
        """What an operator would do when asked."""
        self.place_tube(self.variation.tube)

    def pose_by_hand(self, cad_deg: Sequence[float]) -> None:
        self.data.qpos[self._qpos], self.data.qvel[self._qvel] = np.radians(cad_deg), 0
        for servo, ticks in zip(self.servos, self._ticks(np.radians(cad_deg)), strict=True):
            servo.drive(ticks, 0.0, 0.0)

    def _ticks(self, angles: Vector) -> Vector:
        ticks: Vector = (angles - self._zero_rad) * TICKS_PER_RAD + self._zero_ticks
        return ticks

    # Ground truth, for tests and benchmarks.

    def tube_pose(self) -> TubePose:
        tube = self.data.body("tube")
        return TubePose(tube.xpos[0], tube.xpos[1], atan2(tube.xmat[3], tube.xmat[0]))

    def tube_height_m(self) -> float:
        """How far its centre of mass is above where it would lie on the table."""
        resting_m = self.variation.table_z_m + 0.4 * self.variation.tube_diameter_m
        return float(self.data.body("tube").xipos[2] - resting_m)

    def touching_tube(self) -> set[str]:
        """The names of the jaws and the table, as far as they touch it."""
        tube = self.model.body("tube").id
        pairs = [pair for pair in self.data.contact.geom if tube in self.model.geom_bodyid[pair]]
        return {self.model.geom(geom).name for pair in pairs for geom in pair} - {""}


def _calibration(v: Variation) -> Calibration:
    halves = [round(travel / 360 * TICKS_PER_TURN) for travel in scene.TRAVEL_DEG]
    ranges = [(mid - half, mid + half) for mid, half in zip(v.middle_ticks, halves, strict=False)]
    ranges[ROLL] = (0, TICKS_PER_TURN - 1)  # LeRobot does not sweep it
    jaw = round((scene.JAW_OPEN_DEG - degrees(JAW_CLOSED_RAD)) / 360 * TICKS_PER_TURN)
    ranges.append((v.middle_ticks[GRIPPER] - JAW_FLEX_TICKS, v.middle_ticks[GRIPPER] + jaw))
    servos = {
        name: ServoCalibration(
            id=id_, drive_mode=0, homing_offset=offset, range_min=low, range_max=high
        )
        for id_, (name, offset, (low, high)) in enumerate(
            zip(JOINTS, v.homing_offsets, ranges, strict=True), start=1
        )
    }
    return Calibration(**servos)
