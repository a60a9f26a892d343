"""calibration/table.json: what the rescue skill knows about this arm, table, camera and tube."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from robotd.arm.calibration import Calibration
from robotd.arm.geometry import Angle, Geometry, Mounting
from robotd.protocol.checked import Checked
from robotd.protocol.commands import TableStatus
from robotd.vision.table_view import CameraMap, TableView
from robotd.vision.tube import TubeLook

type Joints = tuple[Angle, Angle, Angle, Angle, Angle, Angle]
Reach = Annotated[float, Field(ge=-0.5, le=0.5)]


class Area(Checked):
    """Where the reset may put the tube's middle."""

    x_m: tuple[Reach, Reach]
    y_m: tuple[Reach, Reach]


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

    @model_validator(mode="after")
    def _camera_is_overhead(self) -> Self:
        if not TableView(self.camera, Geometry(self.servos, self.mounting), 0.0).is_overhead():
            raise ValueError("has a camera that does not look down on the table. Calibrate again")
        return self

    def for_drawing(self) -> TableStatus:
        view = TableView(self.camera, Geometry(self.servos, self.mounting), self.tube.height_m)
        return TableStatus(
            camera=self.camera.name,
            to_pixels=view.homography.tolist(),
            tube_length_m=self.tube.length_m,
            tube_width_m=self.tube.diameter_m,
        )
