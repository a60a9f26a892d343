"""One particular arm on its table: the kinematics in the units that its servos report."""

from math import degrees, radians
from typing import Annotated

import numpy as np
from pydantic import Field

from robotd.arm import ELBOW, GRIPPER, LIFT, PAN, ROLL, WRIST, Pose, Vector, kinematics
from robotd.arm.calibration import DEGREES_PER_TICK, Calibration
from robotd.arm.kinematics import JAW_CLOSED_RAD, Tool
from robotd.protocol.checked import Checked

CAD_TABLE_Z_M = -0.0024  # the underside of the base
LIMIT_MARGIN_DEG = 2.0  # planned poses leave room for the correction of sag
PITCH_STEP_RAD = radians(1)

Angle = Annotated[float, Field(ge=-270, le=270)]


class Mounting(Checked):
    """How this arm differs from the CAD model."""

    joint_zero_deg: tuple[Angle, Angle, Angle, Angle, Angle] = (0, 0, 0, 0, 0)  # CAD angle at 0
    table_z_m: float = Field(default=CAD_TABLE_Z_M, ge=-0.2, le=0.2)
    # What empty, closed jaws read; real arms show 1.1 to 2.1.
    gripper_closed: float = Field(default=1.5, ge=0, le=30)


class Geometry:
    def __init__(self, calibration: Calibration, mounting: Mounting | None) -> None:
        self.measured = mounting is not None
        mounting = mounting or Mounting()
        self.low, self.high = calibration.limits
        self.table_z_m = mounting.table_z_m
        self.gripper_closed = mounting.gripper_closed
        self._zero_deg = np.array(mounting.joint_zero_deg)
        span = calibration.gripper.range_max - calibration.gripper.range_min
        self._jaw_rad_per_unit = radians(span * DEGREES_PER_TICK) / 100

    def angles(self, pose: Pose) -> Vector:
        angles: Vector = np.radians(pose[:GRIPPER] + self._zero_deg)
        return angles

    def tool(self, pose: Pose) -> Tool:
        return kinematics.forward(self.angles(pose))

    def pitch(self, pose: Pose) -> float:
        return float(self.angles(pose)[[LIFT, ELBOW, WRIST]].sum())

    def jaw_rad(self, gripper: float) -> float:
        return JAW_CLOSED_RAD + (gripper - self.gripper_closed) * self._jaw_rad_per_unit

    def gap_m(self, gripper: float) -> float:
        return kinematics.jaw_gap_m(self.jaw_rad(gripper))

    def gripper_for(self, gap_m: float) -> float:
        turn = kinematics.jaw_angle(gap_m) - JAW_CLOSED_RAD
        return self.gripper_closed + turn / self._jaw_rad_per_unit

    def height_m(self, pose: Pose) -> float:
        """Of the lowest point of the jaws and wrist, above the table."""
        tool = self.tool(pose)
        tips = tool.jaw_tips(self.jaw_rad(pose[GRIPPER]))[:, 2]
        housings = tool.joints[1:, 2] - 0.02
        return float(min(tips.min(), housings.min())) - self.table_z_m

    def reach(self, position: Vector, pitch: float, like: Pose) -> Pose | None:
        """`like`'s roll and gripper at `position`, pitched down as near to `pitch` as can be."""
        roll = float(self.angles(like)[ROLL])
        low, high = self.low[:ROLL] + LIMIT_MARGIN_DEG, self.high[:ROLL] - LIMIT_MARGIN_DEG
        for step in range(60):
            angles = kinematics.inverse(position, pitch - step * PITCH_STEP_RAD, roll)
            if angles is None:
                continue
            pose = np.append(np.degrees(angles) - self._zero_deg, like[GRIPPER])
            if (low <= pose[:ROLL]).all() and (pose[:ROLL] <= high).all():
                return pose
        return None

    def roll_across(self, heading: float, pose: Pose) -> float:
        """The roll at which `pose` opens its jaws to the left of `heading`; may be out of range."""
        roll = kinematics.roll_across(heading, float(self.angles(pose)[PAN]), self.pitch(pose))
        return degrees(roll) - float(self._zero_deg[ROLL])
