"""Finds the tube and its cap end, and follows it while the arm hides most of it.

Each spot on the table is evidence: for the tube where it has the tube's colour, against it where it
looks as the empty table did, and neither where the arm, or anything else, is in the way.
"""

from dataclasses import replace
from math import pi

import cv2
import numpy as np

from robotd.arm import Pose
from robotd.arm.geometry import Geometry
from robotd.vision.evidence import Evidence, weigh
from robotd.vision.outline import Fit, Outline
from robotd.vision.pictures import Picture, Pixels, decode
from robotd.vision.table_view import CameraMap, TableView, Window
from robotd.vision.tube import Sight, TubeLook, TubePose

TABLE = Window(np.array([0.2, 0.0]), side_m=0.56, cell_m=0.004)
HEADINGS = np.arange(10) * pi / 10
PULL_PER_M = 2.5  # toward the last pose
PLAUSIBLE, MOSTLY_HIDDEN = 0.3, 0.2
AS_GOOD = 0.85
SEARCH_EVERY_S = 0.25  # while it is followed under the arm; a search costs four times a look
CAP_END_BY = 0.05  # how much better one direction has to fit than the other

UNSEEN = "The overhead camera shows nothing that is clearly the whole tube."
SEVERAL = "The overhead camera shows two things that look like the tube. Remove one."
EITHER_WAY = "The overhead camera cannot tell which end of the tube is the cap. Mark it in colour."


class TubeFinder:
    def __init__(self, camera: CameraMap, look: TubeLook, geometry: Geometry) -> None:
        self._look, self._outline = look, Outline(look)
        self._view = TableView(camera, geometry, look.height_m)
        self._backdrop = camera.empty_table()
        self._stencils = [self._outline.stencil(heading, TABLE.cell_m) for heading in HEADINGS]
        self._last: TubePose | None = None
        self._clear_score = 0.0
        self._searched: Sight | None = None

    def look(self, picture: Picture, arm: list[Pose], afresh: bool = False) -> Sight:
        """`arm` holds the poses that the arm may have had when the picture was taken."""
        pixels = decode(picture.jpeg)
        if pixels is None or not self._view.fits(pixels):
            return Sight(picture.t, doubt="The overhead camera's picture has the wrong size.")
        followed = None
        if self._last and not afresh:
            followed = self._fits(pixels, arm, [self._last], PULL_PER_M)[0]
            if followed.known > MOSTLY_HIDDEN and followed.score < PLAUSIBLE * followed.known:
                followed = None
        if followed and followed.whole:
            sight = Sight(picture.t, followed.pose, clear=True)
        elif followed and (last := self._searched) and 0 < picture.t - last.t < SEARCH_EVERY_S:
            sight = Sight(picture.t, followed.pose, doubt=last.doubt or UNSEEN)
        else:
            sight = self._searched = self._search(picture.t, pixels, arm, followed)
        self._last = sight.tube or self._last
        return sight

    def _search(self, t: float, pixels: Pixels, arm: list[Pose], followed: Fit | None) -> Sight:
        found: list[tuple[Fit, Fit]] = []
        for guess in self._guesses(pixels, arm):
            both_ways = self._fits(pixels, arm, [guess, replace(guess, heading=guess.heading + pi)])
            best, other = sorted(both_ways, key=lambda fit: -fit.score)
            new = all(np.hypot(*(best.pose.point(0) - f.pose.point(0))) > 0.02 for f, _ in found)
            # While the tube may still be under the arm, a poor likeness elsewhere is not it.
            convincing = not followed or best.score > AS_GOOD * self._clear_score
            found += [(best, other)] if best.whole and new and convincing else []
        if len(found) == 1 and found[0][0].score > found[0][1].score + CAP_END_BY:
            self._clear_score = found[0][0].score
            return Sight(t, found[0][0].pose, clear=True)
        doubt = SEVERAL if found[1:] else EITHER_WAY if found else UNSEEN
        return Sight(t, followed.pose if followed else None, doubt=doubt)

    def _guesses(self, pixels: Pixels, arm: list[Pose]) -> list[TubePose]:
        """Where a coarse outline, in any direction, covers the most of the tube's colours."""
        seen = self._evidence(pixels, arm, TABLE)
        coloured = np.maximum(seen.body, seen.cap)
        answers = np.array([cv2.filter2D(coloured, -1, stencil) for stencil in self._stencils])
        best, guesses = answers.max(axis=0), []
        for _ in range(3):
            _, answer, _, (column, row) = cv2.minMaxLoc(best)
            if answer < PLAUSIBLE:
                break
            x_m, y_m = np.array([column, row]) * TABLE.cell_m + TABLE.corner
            guesses.append(TubePose(x_m, y_m, HEADINGS[answers[:, row, column].argmax()]))
            # Blank where it would be found again, but not a second one that lies beside it.
            ends = [guesses[-1].point(side * self._look.length_m * 0.6) for side in (-1, 1)]
            a, b = TABLE.to_cells(np.array(ends)).round().astype(int).tolist()
            cv2.line(best, a, b, 0, round(2 * self._look.diameter_m / TABLE.cell_m))
        return guesses

    def _fits(
        self, pixels: Pixels, arm: list[Pose], starts: list[TubePose], pull_per_m: float = 0.0
    ) -> list[Fit]:
        window = Window(starts[0].point(0), self._look.length_m + 0.06, cell_m=0.001)
        return self._outline.fit(self._evidence(pixels, arm, window), window, starts, pull_per_m)

    def _evidence(self, pixels: Pixels, arm: list[Pose], window: Window) -> Evidence:
        view = self._view
        backdrop = None if self._backdrop is None else view.colours(self._backdrop, window)
        return weigh(view.colours(pixels, window), backdrop, view.visible(arm, window), self._look)
