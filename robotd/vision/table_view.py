"""The overhead picture as a map of the table, and the part of it that the arm hides."""

from dataclasses import dataclass
from typing import Annotated, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from robotd.arm import GRIPPER, Pose, Vector
from robotd.arm.geometry import Geometry
from robotd.protocol.checked import Checked, Name
from robotd.vision.backdrop import unpack
from robotd.vision.pictures import Pixels

type Row = tuple[float, float, float, float]
Side = Annotated[int, Field(ge=16, le=4096)]
type Map = NDArray[np.float32]

# Generous radii around the arm's skeleton; the hand's covers the wrist camera on any side.
LINK_RADIUS_M, HAND_RADIUS_M, JAW_RADIUS_M = 0.04, 0.05, 0.014


class CameraMap(Checked):
    name: Name
    size: tuple[Side, Side]
    projection: tuple[Row, Row, Row]  # metres in the arm's base frame to pixels
    backdrop: str | None = None  # the empty table, with the arm at home: a JPEG in base64

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not np.linalg.cond(np.array(self.projection)[:, :3]) < 1e9:
            raise ValueError("has a projection that no camera has. Run `robotd calibrate` again")
        if self.backdrop is not None:
            unpack(self.backdrop)
        return self

    def empty_table(self) -> Pixels | None:
        if self.backdrop is None:
            return None
        return np.asarray(cv2.resize(unpack(self.backdrop), self.size), np.uint8)


@dataclass(frozen=True)
class Window:
    """A square of table. Columns of its maps run along x, rows along y."""

    centre: Vector
    side_m: float
    cell_m: float

    @property
    def cells(self) -> int:
        return round(self.side_m / self.cell_m)

    @property
    def corner(self) -> Vector:
        return self.centre - self.side_m / 2

    def to_cells(self, points: Vector) -> Vector:
        return (points - self.corner) / self.cell_m


class TableView:
    def __init__(self, camera: CameraMap, geometry: Geometry, height_m: float) -> None:
        self._geometry, self._size = geometry, camera.size
        self._z_m = geometry.table_z_m + height_m
        matrix = np.array(camera.projection)
        self.homography = np.column_stack([matrix[:, :2], matrix[:, 2:] @ (self._z_m, 1.0)])
        self._frame = np.ones(camera.size[::-1], np.uint8)
        self._eye = np.linalg.solve(matrix[:, :3], -matrix[:, 3])

    def fits(self, pixels: Pixels) -> bool:
        return pixels.shape[1::-1] == self._size

    def to_pixels(self, points: Vector) -> Vector:
        return np.asarray(cv2.perspectiveTransform(points[None], self.homography)[0], float)

    def to_table(self, pixels: Vector) -> Vector:
        back = np.linalg.inv(self.homography)
        return np.asarray(cv2.perspectiveTransform(pixels[None], back)[0], float)

    def is_overhead(self) -> bool:
        ends = self.to_pixels(np.array([(0.2, -0.1), (0.2, 0.1)]))
        above = self._eye[2] - self._z_m > 0.1 and np.linalg.norm(self._eye) < 10
        return bool(above and 10 < np.linalg.norm(ends[1] - ends[0]) < 1e5)

    def picture_width_m(self) -> float:
        """At the scale that the picture has where the arm works."""
        square = self.to_pixels(np.array([(0.2, 0.0), (0.21, 0.0), (0.2, 0.01)]))
        return 0.01 * self._size[0] / float(np.linalg.norm(square[1:] - square[0], axis=1).mean())

    def colours(self, pixels: Pixels | Map, window: Window) -> Map:
        (x, y), cell = window.corner, window.cell_m
        to_pixels = self.homography @ np.array([(cell, 0, x), (0, cell, y), (0, 0, 1)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(pixels, to_pixels, (window.cells,) * 2, flags=flags)
        return warped.astype(np.float32)

    def visible(self, poses: list[Pose], window: Window) -> Map:
        """1 in the picture where the arm, in none of `poses`, hides the table."""
        mask = self.colours(self._frame, window).astype(np.uint8)
        for pose in poses:
            tool = self._geometry.tool(pose)
            shoulder, elbow, wrist, hand = tool.joints
            fixed_tip, moving_tip = tool.jaw_tips(self._geometry.jaw_rad(pose[GRIPPER]))
            for start, end, radius_m in (
                (shoulder, elbow, LINK_RADIUS_M),
                (elbow, wrist, LINK_RADIUS_M),
                (wrist, hand, LINK_RADIUS_M),
                (hand, hand + 0.015 * tool.approach, HAND_RADIUS_M),
                (hand - 0.018 * tool.opening, fixed_tip, JAW_RADIUS_M),
                (hand + 0.022 * tool.opening, moving_tip, JAW_RADIUS_M),
            ):
                ends = np.array([start, end])
                scale = (self._eye[2] - self._z_m) / np.maximum(self._eye[2] - ends[:, 2:], 0.05)
                shadow = self._eye[:2] + (ends[:, :2] - self._eye[:2]) * scale
                a, b = window.to_cells(shadow).round().astype(int).tolist()
                cv2.line(mask, a, b, 0, round(2 * radius_m * scale.mean() / window.cell_m))
        return mask.astype(np.float32)
