"""Finds the tube and its cap end, and follows it while the arm hides most of it.

Each spot on the table is evidence: for the tube where it has the tube's colour, against it where it
has the table's, and neither where the arm, or anything else, is in the way. The pose whose outline
collects the most wins.
"""

from dataclasses import dataclass
from itertools import product
from math import atan2, pi

import cv2
import numpy as np
from numpy.typing import NDArray

from robotd.arm import Pose, Vector
from robotd.arm.geometry import Geometry
from robotd.arm.kinematics import wrap
from robotd.vision.pictures import Picture, Pixels, decode
from robotd.vision.table_view import CameraMap, Map, TableView, Window
from robotd.vision.tube import Sighting, TubeLook, TubePose

TABLE = Window(np.array([0.2, 0.0]), side_m=0.56, cell_m=0.003)
TINT_TOLERANCE = 0.085  # in each channel's share of the brightness
SHADE_TOLERANCE = 0.9  # natural log of brightness: a curved side is under half as bright
AGAINST = 0.7  # below 1, because print and glare on a tube can pass for the table
PULL_PER_M = 2.5  # toward the last pose, which settles what a partial view leaves open
SURE, PLAUSIBLE, MOSTLY_HIDDEN = 0.6, 0.35, 0.2
MOVES = np.array(sorted(product((-1, 0, 1), repeat=3), key=np.count_nonzero), float)


@dataclass(frozen=True)
class Fit:
    pose: TubePose
    score: float  # 1 when all of the outline shows the right colour
    cap: float
    visible: float
    spill: float  # the share of the outline's surroundings that has the tube's colour too


class TubeFinder:
    def __init__(self, camera: CameraMap, look: TubeLook, geometry: Geometry) -> None:
        self._look = look
        self._view = TableView(camera, geometry, height_m=0.4 * look.diameter_m)
        alongs = (np.arange(40) + 0.5) / 40 * look.length_m - look.length_m / 2
        shares = np.linspace(-0.44, 0.44, 7)
        self._inside = np.array([(a, s * look.width_m(a)) for a in alongs for s in shares])
        self._layer = (self._inside[:, 0] > look.shoulder_m).astype(int)  # 0 body, 1 cap
        self._around = np.array([(a, s * look.width_m(a)) for a in alongs for s in (-0.8, 0.8)])
        self._last: TubePose | None = None

    def look(self, picture: Picture, arm: list[Pose]) -> Sighting | None:
        """`arm` holds the poses that the arm may have had when the picture was taken."""
        pixels = decode(picture.jpeg)
        if pixels is None or not self._view.fits(pixels):
            return None
        best = self._fit(pixels, arm, self._last, PULL_PER_M) if self._last else None
        if best and best.visible > MOSTLY_HIDDEN and best.score < PLAUSIBLE * best.visible:
            best = None
        if best is None or best.score < SURE:
            needed = max(PLAUSIBLE, best.score + 0.1) if best else PLAUSIBLE
            found = [self._fit(pixels, arm, start, 0.0) for start in self._guesses(pixels, arm)]
            found = [fit for fit in found if fit.score > needed and fit.cap > 0.2 > fit.spill]
            best = max(found, key=lambda fit: fit.score, default=best)
        if best is None:
            return None
        self._last = best.pose
        clear = best.score > SURE and best.cap > 0.2 > best.spill
        return Sighting(picture.t, best.pose, clear)

    def _matches(self, pixels: Pixels, window: Window, visible: Map) -> list[Map]:
        """How much each spot looks like the body, the cap and the table, from 0 to 1."""
        colours = self._view.colours(pixels, window)
        sample = colours[::8, ::8][visible[::8, ::8] > 0]
        table = np.median(sample, axis=0) if len(sample) else np.zeros(3)
        looks = _look_of(colours)
        wanted = _look_of(np.array([[self._look.body_bgr, self._look.cap_bgr, table]], np.float32))
        body, cap, bare = (_per_pixel_sum(np.square(looks - look)) for look in wanted[0])
        # Near the colour, and nearer to it than to the table's.
        tube = [
            np.minimum(1.5 - off, 0.5 + (bare - off) / (bare + off + 1e-6)) for off in (body, cap)
        ]
        tube = [np.clip(match, 0, 1) for match in tube]
        return [*tube, np.clip(1.5 - bare, 0, 1) * (1 - np.maximum(*tube))]

    def _guesses(self, pixels: Pixels, arm: list[Pose]) -> list[TubePose]:
        """Both directions along each of the largest patches in the body's colour."""
        visible = self._view.visible(arm, TABLE)
        body = self._matches(pixels, TABLE, visible)[0] * visible > 0.5
        _, labels, stats, _ = cv2.connectedComponentsWithStats(body.astype(np.uint8))
        shares = stats[:, cv2.CC_STAT_AREA] * TABLE.cell_m**2 / self._look.length_m
        shares /= self._look.diameter_m
        patches = [i for i in np.argsort(-shares) if i and 0.25 < shares[i] < 2]
        guesses = []
        for patch in patches[:3]:
            points = np.argwhere(labels == patch)[:, ::-1] * TABLE.cell_m + TABLE.corner
            dx, dy = np.linalg.eigh(np.cov(points.T))[1][:, 1]
            x, y = points.mean(axis=0)
            guesses += [TubePose(x, y, atan2(dy, dx) + turn) for turn in (0, pi)]
        return guesses

    def _fit(self, pixels: Pixels, arm: list[Pose], start: TubePose, pull_per_m: float) -> Fit:
        window = Window(start.point(0), self._look.length_m + 0.06, cell_m=0.001)
        visible = self._view.visible(arm, window)
        body, cap, table = (match * visible for match in self._matches(pixels, window, visible))
        layers = body - AGAINST * (table + cap), cap - AGAINST * (table + body)
        evidence = np.array([cv2.GaussianBlur(layer, (0, 0), 1.5) for layer in layers])

        def cells(poses: Vector, outline: Vector) -> tuple[NDArray[np.int_], ...]:
            turned = np.exp(1j * poses[:, 2:]) * (outline[:, 0] + 1j * outline[:, 1])
            points = np.stack([turned.real, turned.imag], axis=-1) + poses[:, None, :2]
            index = np.clip(window.to_cells(points).round().astype(int), 0, window.cells - 1)
            return index[..., 1], index[..., 0]

        # Turns are measured by how far they move the outline, so one step size serves all three.
        per_m = np.array([1, 1, 3 / self._look.length_m])
        origin = np.array([start.x_m, start.y_m, start.heading])
        pose = origin
        for step_m in (0.006, 0.002, 0.0007):
            for _ in range(6):
                tried = pose + MOVES * step_m * per_m
                scores = evidence[self._layer, *cells(tried, self._inside)].mean(axis=1)
                moved_m = np.linalg.norm((tried - origin) / per_m, axis=1)
                choice = int(np.argmax(scores - pull_per_m * moved_m))
                pose = tried[choice]
                if choice == 0:
                    break
        inside, around = cells(pose[None], self._inside), cells(pose[None], self._around)
        collected = evidence[self._layer, *inside][0]
        return Fit(
            TubePose(float(pose[0]), float(pose[1]), wrap(float(pose[2]))),
            score=float(collected.mean()),
            cap=float(collected[self._layer == 1].mean()),
            visible=float((body + cap + table)[inside].mean()),
            spill=float(body[around].mean()),
        )


def _look_of(colours: Map) -> Map:
    """Tint and shade, scaled so that a distance of 1 is as far as one surface's colours spread."""
    colours = colours + 8  # keeps the tint of black from being noise
    total = _per_pixel_sum(colours)[..., None]
    return np.dstack([colours / (total * TINT_TOLERANCE), np.log(total) / SHADE_TOLERANCE])


def _per_pixel_sum(image: Map) -> Map:
    return np.asarray(cv2.transform(image, np.ones((1, image.shape[2]))), np.float32)
