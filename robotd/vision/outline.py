"""The tube's outline, laid over the evidence where it collects the most."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from robotd.arm import Vector
from robotd.arm.kinematics import wrap
from robotd.vision.evidence import Evidence
from robotd.vision.table_view import Map, Window
from robotd.vision.tube import TubeLook, TubePose

AGAINST = 0.7  # below 1, because print and glare on a tube can pass for the table
MARGIN_M = 0.007
EDGE = 0.05  # in squared distance of looks: a fifth brighter or darker
MOVES = np.array(sorted(product((-1, 0, 1), repeat=3), key=np.count_nonzero), float)


@dataclass(frozen=True)
class Fit:
    pose: TubePose
    score: float  # 1 when all of the outline shows the right colour
    known: float  # the share of the outline that shows the tube's colours or the table's
    visible: float
    body: float  # of each part, the share in its colour
    cap: float
    hollow: float  # the share that shows table
    # Of the outline's surroundings: the share in the tube's colours, and the share of bare table.
    spill: float
    free: float
    edged: float  # along its less distinct side, the share that differs from what lies beside it

    @property
    def whole(self) -> bool:
        """Allows for print on a third of the body, and for the arm over a quarter of it all."""
        filled = self.body > 0.42 and self.cap > 0.4 and self.hollow < 0.3
        apart = self.spill < 0.15 and self.free > 0.65 and self.edged > 0.7
        return filled and apart and self.visible > 0.72


class Outline:
    def __init__(self, look: TubeLook) -> None:
        self._look, half_m = look, look.length_m / 2
        alongs = (np.arange(40) + 0.5) / 40 * look.length_m - half_m
        shares = np.linspace(-0.44, 0.44, 7)
        self._inside = np.array([a + 1j * s * look.width_m(a) for a in alongs for s in shares])
        self._is_cap = self._inside.real > look.shoulder_m
        sides = [a + 1j * s * (look.width_m(a) / 2 + MARGIN_M) for a in alongs for s in (-1, 1)]
        ends = [s * (half_m + MARGIN_M) + 1j * y * look.diameter_m for s in (-1, 1) for y in shares]
        self._around = np.array(sides + ends)
        self._rim = np.array([a + 0.3j * s * look.width_m(a) for a in alongs for s in (-1, 1)])

    def fit(
        self, seen: Evidence, window: Window, starts: list[TubePose], pull_per_m: float
    ) -> list[Fit]:
        """The best pose near each start. `pull_per_m` settles what a partial view leaves open."""
        layers = np.array(
            [
                cv2.GaussianBlur(own - AGAINST * (seen.table + (other - own).clip(0)), (0, 0), 1.5)
                for own, other in ((seen.body, seen.cap), (seen.cap, seen.body))
            ]
        )
        return [self._climb(seen, layers, window, start, pull_per_m) for start in starts]

    def stencil(self, heading: float, cell_m: float) -> Map:
        """A filter that answers 1 to a tube-sized patch with nothing like it around."""
        window = Window(
            np.zeros(2), 2 * cell_m * round(self._look.length_m / 2 / cell_m + 3), cell_m
        )
        kernel = np.zeros((window.cells + 1,) * 2, np.float32)
        for points, weight in ((self._inside, 1.0), (self._around, -0.7)):
            cells = _cells(window, np.array([[0, 0, heading]]), points)
            np.add.at(kernel, cells, weight / len(points))
        return kernel

    def _climb(
        self, seen: Evidence, layers: Map, window: Window, start: TubePose, pull_per_m: float
    ) -> Fit:
        # Turns are measured by how far they move the outline, so one step size serves all three.
        per_m, layer = np.array([1, 1, 3 / self._look.length_m]), self._is_cap.astype(int)
        pose = origin = np.array([start.x_m, start.y_m, start.heading])
        for step_m in (0.006, 0.002, 0.0007):
            for _ in range(6):
                tried = pose + MOVES * step_m * per_m
                scores = layers[layer, *_cells(window, tried, self._inside)].mean(axis=1)
                moved_m = np.linalg.norm((tried - origin) / per_m, axis=1)
                choice = int(np.argmax(scores - pull_per_m * moved_m))
                pose = tried[choice]
                if choice == 0:
                    break
        inside, around = (_cells(window, pose[None], each) for each in (self._inside, self._around))
        body, cap, table = seen.body[inside][0], seen.cap[inside][0], seen.table[inside][0]
        in_view = max(float(seen.visible[around].sum()), 1.0)
        rim = seen.looks[_cells(window, pose[None], self._rim)][0]
        contrast = np.square(rim - seen.looks[around][0, : len(rim)]).sum(axis=1)
        hidden = seen.visible[around][0, : len(rim)] == 0
        return Fit(
            TubePose(float(pose[0]), float(pose[1]), wrap(float(pose[2]))),
            score=float(scores[choice]),
            known=float((np.maximum(body, cap) + table).mean()),
            visible=float(seen.visible[inside].mean()),
            body=float(body[~self._is_cap].mean()),
            cap=float(cap[self._is_cap].mean()),
            hollow=float(table.mean()),
            spill=float(np.maximum(seen.body[around], seen.cap[around]).sum()) / in_view,
            free=float(seen.table[around].sum()) / in_view,
            edged=float(((contrast > EDGE) | hidden).reshape(-1, 2).mean(axis=0).min()),
        )


def _cells(
    window: Window, poses: Vector, outline: NDArray[np.complex128]
) -> tuple[NDArray[np.int_], ...]:
    shifts = window.to_cells(poses[:, :2]) @ np.array([1, 1j])
    cells = np.exp(1j * poses[:, 2:]) / window.cell_m * outline + shifts[:, None]
    return tuple(
        np.rint(axis).astype(int).clip(0, window.cells - 1) for axis in (cells.imag, cells.real)
    )
