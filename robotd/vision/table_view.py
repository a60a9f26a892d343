"""The overhead picture as a map of the table, and the part of it that the arm hides."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from robotd.arm import GRIPPER, Pose, Vector
from robotd.arm.geometry import Geometry
from robotd.protocol.checked import Checked, Name
from robotd.vision.pictures import Pixels

type Row = tuple[float, float, float, float]
type Map = NDArray[np.float32]

# Generous radii around the arm's skeleton; the hand's covers the wrist camera on any side.
LINK_RADIUS_M, HAND_RADIUS_M, JAW_RADIUS_M = 0.04, 0.05, 0.014


class CameraMap(Checked):
    name: Name
    size: tuple[int, int]
    projection: tuple[Row, Row, Row]  # metres in the arm's base frame to pixels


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
        self._to_pixels = np.column_stack([matrix[:, :2], matrix[:, 2:] @ (self._z_m, 1.0)])
        self._eye = np.linalg.solve(matrix[:, :3], -matrix[:, 3])

    def fits(self, pixels: Pixels) -> bool:
        return pixels.shape[1::-1] == self._size

    def colours(self, pixels: Pixels, window: Window) -> Map:
        (x, y), cell = window.corner, window.cell_m
        to_pixels = self._to_pixels @ np.array([(cell, 0, x), (0, cell, y), (0, 0, 1)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(pixels, to_pixels, (window.cells,) * 2, flags=flags)
        return warped.astype(np.float32)

    def visible(self, poses: list[Pose], window: Window) -> Map:
        """1 where the arm, in none of `poses`, stands between the camera and the table."""
        mask = np.ones((window.cells,) * 2, np.uint8)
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
