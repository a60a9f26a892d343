"""The overhead camera's work: has it been moved, and where is the tube?"""

from dataclasses import dataclass

from robotd.arm import Pose
from robotd.arm.geometry import Geometry
from robotd.vision.backdrop import Landmarks
from robotd.vision.finder import TubeFinder
from robotd.vision.pictures import Picture, decode
from robotd.vision.table_view import CameraMap, TableView
from robotd.vision.tube import Sight, TubeLook

MOVED_M = 0.004  # on the table; the expert's jaws have 7 mm to spare


@dataclass(frozen=True)
class Glance:
    pictures: dict[str, Picture]
    arm: list[Pose]  # the poses that it may have had when they were taken
    from_home: bool  # before a run, when the scene should be as it was at calibration


class Eyes:
    def __init__(self, camera: CameraMap, look: TubeLook, geometry: Geometry) -> None:
        self._name, self._finder = camera.name, TubeFinder(camera, look, geometry)
        backdrop = camera.empty_table()
        self._landmarks = None if backdrop is None else Landmarks(backdrop)
        self._width_m = TableView(camera, geometry, 0.0).picture_width_m()

    @property
    def has_landmarks(self) -> bool:
        return bool(self._landmarks)

    def see(self, glance: Glance) -> Sight:
        displaced = self.displaced(glance.pictures) if glance.from_home else None
        picture = glance.pictures[self._name]
        return displaced or self._finder.look(picture, glance.arm, glance.from_home)

    def displaced(self, pictures: dict[str, Picture]) -> Sight | None:
        """Says why, unless the overhead camera shows what it showed at calibration."""
        name, t = self._name, pictures[self._name].t
        if not self._landmarks or self._is_as_calibrated(pictures[name]):
            return None
        for other in sorted(pictures.keys() - {name}):
            if self._is_as_calibrated(pictures[other]):
                doubt = f"Cameras {name} and {other} are swapped. Swap their plugs or sources."
                return Sight(t, doubt=doubt, swapped=True)
        doubt = f"Camera {name} has moved since calibration, or is covered or dark."
        return Sight(t, doubt=f"{doubt} Put that right, or run `robotd calibrate`.")

    def _is_as_calibrated(self, picture: Picture) -> bool:
        assert self._landmarks
        pixels = decode(picture.jpeg)
        return pixels is not None and self._landmarks.shift(pixels) * self._width_m <= MOVED_M
