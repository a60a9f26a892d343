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
        shift_m = self._shift_m(pictures[name]) if self._landmarks else 0.0
        if shift_m is not None and shift_m <= MOVED_M:
            return None
        for other in sorted(pictures.keys() - {name}):
            if (other_m := self._shift_m(pictures[other])) is not None and other_m <= MOVED_M:
                doubt = f"Cameras {name} and {other} are swapped. Swap their plugs or sources."
                return Sight(t, doubt=doubt, swapped=True)
        what = (
            "does not show the table as it was calibrated: it is covered, dark or far off"
            if shift_m is None
            else f"has moved since calibration, by {1000 * shift_m:.0f} mm on the table"
        )
        return Sight(t, doubt=f"Camera {name} {what}. Put it back, or run `robotd calibrate`.")

    def _shift_m(self, picture: Picture) -> float | None:
        assert self._landmarks
        if (pixels := decode(picture.jpeg)) is None:
            return None
        likeness = self._landmarks.compare(pixels)
        return likeness.shift * self._width_m if likeness.recognised else None
