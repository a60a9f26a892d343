"""The poses that the operator shows on the limp arm. They also prove that it is safe to move."""

from dataclasses import dataclass
from math import degrees

from robotd.arm import ELBOW, LIFT, Pose
from robotd.arm.bus import ServoBus
from robotd.arm.geometry import CAD_TABLE_Z_M, Geometry, Mounting
from robotd.errors import RobotdError
from robotd.survey.stage import Favour, Operator

MOST_OFF_M = 0.05
PROBING_ROOM_M = 0.045  # the goal has to pass below the table before the arm presses on it
CHECK = (
    "If you did as asked, the joints' zeros or directions are not an SO-101's: "
    "run `lerobot-calibrate` again and sweep every joint from stop to stop."
)


@dataclass(frozen=True)
class Shown:
    table_z_m: float  # roughly
    home: Pose
    park: Pose

    @property
    def floor(self) -> Mounting:
        """What the limiter takes for the table while the real one is being probed."""
        return Mounting(table_z_m=self.table_z_m - PROBING_ROOM_M)


def show_poses(bus: ServoBus, operator: Operator) -> Shown:
    def pose(favour: Favour) -> Pose:
        operator.ask(favour)
        return bus.read_patiently().pose

    bus.verify()
    if any(bus.read_patiently().powered):
        operator.ask("support")
        bus.release()
    geometry, touch = Geometry(bus.calibration, None), pose("touch")
    height_m, pitch_deg = geometry.height_m(touch), degrees(geometry.pitch(touch))
    x_m, y_m, _ = geometry.tool(touch).position
    if abs(height_m) > MOST_OFF_M or abs(pitch_deg - 90) > 40 or x_m < 0.1 or abs(y_m) > x_m:
        raise RobotdError(
            f"By its joints the jaws are {100 * x_m:.0f} cm in front of the base, "
            f"{100 * height_m:.0f} cm above it and {abs(pitch_deg - 90):.0f}° from upright. {CHECK}"
        )
    home, park = pose("home"), pose("park")
    if park[LIFT] > -60 or park[ELBOW] < 50:
        raise RobotdError(f"By its joints the arm is not folded, so it might fall there. {CHECK}")
    return Shown(CAD_TABLE_Z_M + height_m, home, park)
