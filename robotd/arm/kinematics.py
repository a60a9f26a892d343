"""Closed-form kinematics, in the base frame of the maker's CAD model: x forward, z up.

Angles here are radians from the CAD zero. Positive pan turns toward -y, positive pitch points down.
"""

from dataclasses import dataclass
from math import acos, asin, atan2, cos, hypot, pi, remainder, sin

import numpy as np

from robotd.arm import Vector

PAN_AXIS_X_M = 0.0388353
SHOULDER_M = (0.0303992, 0.1166)  # out from the pan axis, and up
UPPER_ARM_M = (0.028, 0.11257)  # each link at zero: out, and up
LOWER_ARM_M = (0.1349, 0.0052)
WRIST_M = 0.0611
WRIST_SIDE_M = -0.0001778
ROLL_ZERO_RAD = 0.0486795
TOOL_M = 0.0981274  # from the roll joint to the tool frame
TIP_M = 0.104
FIXED_JAW_M = 0.0079  # its inner face, off the roll axis; the tool frame lies on it
TOOL_SIDE_M = -0.0002181
JAW_PIVOT_M = (0.0234, 0.0202)  # along the roll axis, and toward the moving jaw
JAW_CLOSED_RAD = -0.174533

_HAND_M = WRIST_M + TOOL_M
_UPPER, _UPPER_RISE = hypot(*UPPER_ARM_M), atan2(UPPER_ARM_M[1], UPPER_ARM_M[0])
_LOWER, _LOWER_RISE = hypot(*LOWER_ARM_M), atan2(LOWER_ARM_M[1], LOWER_ARM_M[0])
# The moving jaw's face beside the tool frame, from its pivot, at a jaw angle of zero.
_FACE_ALONG, _FACE_ACROSS = TOOL_M - JAW_PIVOT_M[0], JAW_PIVOT_M[1] - FIXED_JAW_M


@dataclass(frozen=True)
class Tool:
    """The tool frame, and the joints that lead to it."""

    position: Vector
    approach: Vector  # where the jaws point
    opening: Vector  # from the fixed jaw toward the moving one
    joints: Vector  # shoulder, elbow, wrist and roll joint, one a row

    def jaw_tips(self, jaw_rad: float) -> Vector:
        """The fixed and the moving jaw's tip, one a row."""
        length = TIP_M - JAW_PIVOT_M[0]
        along = JAW_PIVOT_M[0] + length * cos(jaw_rad) + _FACE_ACROSS * sin(jaw_rad)
        across = JAW_PIVOT_M[1] + length * sin(jaw_rad) - _FACE_ACROSS * cos(jaw_rad)
        fixed = self.position + (TIP_M - TOOL_M) * self.approach
        return np.array([fixed, self.joints[3] + along * self.approach + across * self.opening])


def forward(angles: Vector) -> Tool:
    pan, lift, elbow, wrist, roll = angles[:5].tolist()
    pitch, turn = lift + elbow + wrist, roll - ROLL_ZERO_RAD
    upper, lower = _UPPER_RISE - lift, _LOWER_RISE - lift - elbow
    # Everything in the arm's own plane first: out, to the left, up.
    shoulder = (SHOULDER_M[0], WRIST_SIDE_M, SHOULDER_M[1])
    links = [
        shoulder,
        (_UPPER * cos(upper), 0.0, _UPPER * sin(upper)),
        (_LOWER * cos(lower), 0.0, _LOWER * sin(lower)),
        (WRIST_M * cos(pitch), 0.0, -WRIST_M * sin(pitch)),
    ]
    axes = [
        (cos(pitch), 0.0, -sin(pitch)),
        (sin(pitch) * cos(turn), sin(turn), cos(pitch) * cos(turn)),
        (-sin(pitch) * sin(turn), cos(turn), -cos(pitch) * sin(turn)),
    ]
    to_base = np.array([(cos(pan), -sin(pan), 0.0), (sin(pan), cos(pan), 0.0), (0.0, 0.0, 1.0)])
    joints = np.cumsum(links, axis=0) @ to_base + (PAN_AXIS_X_M, 0.0, 0.0)
    approach, opening, side = np.array(axes) @ to_base
    position = joints[3] + TOOL_M * approach - FIXED_JAW_M * opening + TOOL_SIDE_M * side
    return Tool(position, approach, opening, joints)


def inverse(position: Vector, pitch: float, roll: float) -> Vector | None:
    """The elbow-up angles that put the tool frame at `position`, or None if it is too far."""
    turn = roll - ROLL_ZERO_RAD
    left = WRIST_SIDE_M - FIXED_JAW_M * sin(turn) + TOOL_SIDE_M * cos(turn)
    above = -FIXED_JAW_M * cos(turn) - TOOL_SIDE_M * sin(turn)
    x, y, z = position[0] - PAN_AXIS_X_M, position[1], position[2]
    if (radius := hypot(x, y)) <= abs(left):
        return None
    skew = asin(left / radius)
    out = radius * cos(skew) - SHOULDER_M[0] - _HAND_M * cos(pitch) - above * sin(pitch)
    up = z - SHOULDER_M[1] + _HAND_M * sin(pitch) - above * cos(pitch)
    span = hypot(out, up)
    if not abs(_UPPER - _LOWER) < span < _UPPER + _LOWER:
        return None
    upper = atan2(up, out) + acos((_UPPER**2 + span**2 - _LOWER**2) / (2 * _UPPER * span))
    lower = atan2(up - _UPPER * sin(upper), out - _UPPER * cos(upper))
    lift = wrap(_UPPER_RISE - upper)
    elbow = wrap(_LOWER_RISE - lower - lift)
    return np.array([skew - atan2(y, x), lift, elbow, pitch - lift - elbow, roll])


def roll_across(heading: float, pan: float, pitch: float) -> float:
    """The roll that opens the jaws to the left of a level line with this heading."""
    local = heading + pan
    return wrap(atan2(cos(local) * sin(pitch), -sin(local)) + ROLL_ZERO_RAD)


def jaw_gap_m(jaw_rad: float) -> float:
    return JAW_PIVOT_M[1] + FIXED_JAW_M + _FACE_ALONG * sin(jaw_rad) - _FACE_ACROSS * cos(jaw_rad)


def jaw_angle(gap_m: float) -> float:
    reach = (gap_m - JAW_PIVOT_M[1] - FIXED_JAW_M) / hypot(_FACE_ALONG, _FACE_ACROSS)
    return asin(reach) + atan2(_FACE_ACROSS, _FACE_ALONG)


def wrap(angle: float) -> float:
    return remainder(angle, 2 * pi)
