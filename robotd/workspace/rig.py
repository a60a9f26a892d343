"""calibration/table.json: what the rescue skill knows about this arm, table, camera and tube."""

from typing import Literal

from robotd.arm.calibration import Calibration
from robotd.arm.geometry import Mounting
from robotd.protocol.checked import Checked
from robotd.vision.table_view import CameraMap
from robotd.vision.tube import TubeLook

type Joints = tuple[float, float, float, float, float, float]


class Area(Checked):
    """Where the reset may put the tube's middle."""

    x_m: tuple[float, float]
    y_m: tuple[float, float]


USUAL_AREA = Area(x_m=(0.18, 0.25), y_m=(-0.10, 0.10))


class Rig(Checked):
    version: Literal[1] = 1
    servos: Calibration  # every angle below holds only under this calibration
    mounting: Mounting
    camera: CameraMap
    tube: TubeLook
    area: Area
    home: Joints
    park: Joints
    held_out_mm: tuple[float, ...] = ()  # the map's error at each spot of its calibration
