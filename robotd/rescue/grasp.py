"""Where the arm has to be to hold a given spot of the tube, and the way there."""

from math import pi

import numpy as np

from robotd.arm import GRIPPER, ROLL, Pose, Vector
from robotd.arm.geometry import LIMIT_MARGIN_DEG, Geometry
from robotd.arm.kinematics import TIP_M, TOOL_M
from robotd.motion.paths import Via, at_height, moved, with_gripper
from robotd.motion.script import RISE_M_S, GiveUp
from robotd.vision.tube import TubeLook, TubePose

TIP_HEIGHT_M = 0.003  # at the grasp: under the tube's widest part, above the table
FIXED_JAW_CLEARANCE_M = 0.007  # on the way down
FIXED_JAW_GAP_M = 0.002  # when the jaws close
SPARE_OPENING_M = 0.022
OVER_TUBE_M = 0.022
SHORTEST_TURN_M = 0.02
DESCENT_M_S, SIDLE_M_S = 0.08, 0.025
STEEPEST_TILT = 0.6  # radians from straight down


def jaws_at(geometry: Geometry, point: Vector, height_m: float, heading: float, like: Pose) -> Pose:
    """The fixed jaw over `point`, its tip `height_m` up, opening to the left of `heading`.

    The roll stops at its limit if `heading` asks for more.
    """
    position = np.append(point, geometry.table_z_m + height_m + TIP_M - TOOL_M)
    roll_limit = geometry.high[ROLL] - LIMIT_MARGIN_DEG
    pose = like.copy()
    # The fixed jaw is off the roll axis, so pan and roll depend on each other a little.
    for _ in range(3):
        found = geometry.reach(position, pi / 2, pose)
        if found is None or geometry.pitch(found) < pi / 2 - STEEPEST_TILT:
            raise GiveUp(f"The spot x={point[0]:.2f} m, y={point[1]:.2f} m is out of reach.")
        pose = found.copy()
        pose[ROLL] = np.clip(geometry.roll_across(heading, found), -roll_limit, roll_limit)
    assert found is not None
    return found


class Grasp:
    """A grasp of the spot `along_m` from the tube's middle, with the least turn of the wrist."""

    def __init__(
        self, geometry: Geometry, look: TubeLook, tube: TubePose, along_m: float, start: Pose
    ) -> None:
        self._geometry, self._tube, self._along_m = geometry, tube, along_m
        self._top_m = look.diameter_m + OVER_TUBE_M
        self.width_m = look.width_m(along_m)
        self._like = with_gripper(start, geometry.gripper_for(self.width_m + SPARE_OPENING_M))
        over = jaws_at(geometry, tube.point(along_m), TIP_HEIGHT_M, tube.heading, self._like)

        def effort(side: int) -> float:
            roll = geometry.roll_across(tube.heading + (pi if side < 0 else 0), over)
            return abs(roll - float(start[ROLL])) + 1000 * float(
                abs(roll) > geometry.high[ROLL] - 8
            )

        self._side = min((1, -1), key=effort)

    def pose(self, clearance_m: float, height_m: float) -> Pose:
        """With the fixed jaw `clearance_m` from the tube's side."""
        point = self._tube.point(self._along_m, -self._side * (self.width_m / 2 + clearance_m))
        heading = self._tube.heading + (pi if self._side < 0 else 0)
        return jaws_at(self._geometry, point, height_m, heading, self._like)

    def approach(self, start: Pose) -> list[Via]:
        """Up from the tube if need be, over it, down around it, and the fixed jaw up to it."""
        above = self.pose(FIXED_JAW_CLEARANCE_M, self._top_m)
        return [
            *self._rise(start, above),
            Via(above),
            Via(self.pose(FIXED_JAW_CLEARANCE_M, TIP_HEIGHT_M), DESCENT_M_S),
            Via(self.pose(FIXED_JAW_GAP_M, TIP_HEIGHT_M), SIDLE_M_S),
        ]

    def _rise(self, start: Pose, above: Pose) -> list[Via]:
        geometry = self._geometry
        # Jaws that are around the tube only ever open further.
        opened = with_gripper(start, max(start[GRIPPER], above[GRIPPER]))
        low = geometry.height_m(start) < self._top_m
        if not low or (top := at_height(geometry, opened, self._top_m)) is None:
            return []
        away = (geometry.tool(top).position - geometry.tool(above).position)[:2]
        if (distance_m := float(np.linalg.norm(away))) >= SHORTEST_TURN_M:
            return [Via(top, RISE_M_S)]
        # Straight up and down again would come to a halt at the top, so swing out a little.
        direction = away / distance_m if distance_m > 0.002 else self._tube.axis
        swung = moved(geometry, top, np.append(direction * (SHORTEST_TURN_M - distance_m), 0))
        halfway = (opened + top) / 2
        return [Via(halfway, RISE_M_S), Via(top if swung is None else swung, RISE_M_S)]
