"""LeRobot's calibration file, and its conversions between servo ticks and units."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from robotd.arm import GRIPPER, ROLL, Pose, Vector
from robotd.arm.registers import TICKS_PER_TURN
from robotd.protocol import JOINTS
from robotd.protocol.checked import Checked
from robotd.protocol.sessions import Units

DEGREES_PER_TICK = 360 / (TICKS_PER_TURN - 1)  # LeRobot divides by 4095
SHORTEST_SWEEP_TICKS = 500  # the gripper, with the least travel, has about 1,250
ROLL_TRAVEL_DEG = 168.0  # LeRobot records a full turn for a wrist that stops after about 340°
WRAP_MARGIN_TICKS = 60  # a servo that overshoots 4095 reads 0 and turns on, the long way round


class ServoCalibration(Checked):
    id: int = Field(ge=0, le=252)
    drive_mode: Literal[0, 1]
    homing_offset: int = Field(ge=-2047, le=2047)
    range_min: int = Field(ge=0, le=TICKS_PER_TURN - 1)
    range_max: int = Field(ge=0, le=TICKS_PER_TURN - 1)

    @model_validator(mode="after")
    def _was_swept(self) -> Self:
        if (span := self.range_max - self.range_min) < SHORTEST_SWEEP_TICKS:
            raise ValueError(
                f"spans only {span} ticks, so it was not swept. Run `lerobot-calibrate` again "
                "and move every joint from stop to stop"
            )
        return self


class Calibration(Checked):
    shoulder_pan: ServoCalibration
    shoulder_lift: ServoCalibration
    elbow_flex: ServoCalibration
    wrist_flex: ServoCalibration
    wrist_roll: ServoCalibration
    gripper: ServoCalibration

    @model_validator(mode="before")
    @classmethod
    def _is_current_format(cls, data: object) -> object:
        if isinstance(data, dict) and "motor_names" in data:
            raise ValueError(
                "is in LeRobot's format of early 2025, which has no joint ranges. "
                "Run `lerobot-calibrate` to write a current file"
            )
        return data

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        if len({servo.id for servo in self.servos}) < len(JOINTS):
            raise ValueError("gives two joints the same servo id")
        return self

    @cached_property
    def servos(self) -> list[ServoCalibration]:
        return [getattr(self, joint) for joint in JOINTS]

    @cached_property
    def _scales(self) -> dict[Units, tuple[Vector, Vector]]:
        """For each system: the tick that reads 0, and the units per tick."""
        low = np.array([servo.range_min for servo in self.servos], float)
        high = np.array([servo.range_max for servo in self.servos], float)
        sign = np.array([-1.0 if servo.drive_mode else 1.0 for servo in self.servos])
        zero = (low + high) / 2
        zero[GRIPPER] = low[GRIPPER] if sign[GRIPPER] > 0 else high[GRIPPER]
        # As in LeRobot, drive_mode flips the two range systems and leaves degrees alone.
        degrees, ranged = np.full(6, DEGREES_PER_TICK), sign * 200 / (high - low)
        degrees[GRIPPER] = ranged[GRIPPER] = ranged[GRIPPER] / 2
        return {"degrees": (zero, degrees), "range": (zero, ranged)}

    @cached_property
    def limits(self) -> tuple[Pose, Pose]:
        high = np.array([(s.range_max - s.range_min) / 2 * DEGREES_PER_TICK for s in self.servos])
        high[ROLL] = min(high[ROLL], ROLL_TRAVEL_DEG)
        low = -high
        low = np.maximum(low, self.from_ticks([WRAP_MARGIN_TICKS] * 6))
        high = np.minimum(high, self.from_ticks([TICKS_PER_TURN - 1 - WRAP_MARGIN_TICKS] * 6))
        low[GRIPPER], high[GRIPPER] = 0.0, 100.0
        return low, high

    def from_ticks(self, ticks: list[int]) -> Pose:
        zero, scale = self._scales["degrees"]
        pose: Pose = (np.array(ticks) - zero) * scale
        pose[GRIPPER] = min(max(pose[GRIPPER], 0.0), 100.0)
        return pose

    def to_ticks(self, pose: Pose) -> list[int]:
        """Rounds where LeRobot truncates, so a measured pose returns to the same ticks."""
        zero, scale = self._scales["degrees"]
        return [min(max(round(tick), 0), TICKS_PER_TURN - 1) for tick in pose / scale + zero]

    def to_units(self, pose: Pose, units: Units) -> Vector:
        values = pose * self._per_degree(units)
        return values if units == "degrees" else np.clip(values, -100, 100)

    def from_units(self, values: Vector, units: Units) -> Pose:
        return values / self._per_degree(units)

    def _per_degree(self, units: Units) -> Vector:
        return self._scales[units][1] / self._scales["degrees"][1]
