"""The empty table as it looked at calibration, and whether a camera still sees it so."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from robotd.vision.pictures import Pixels, decode, encode

WIDEST = 640
LANDMARKS, PATCH, SEARCH = 60, 20, 44  # half sides, in pixels
SAME_LOOK = 0.8  # correlation
FEWEST = 3


def pack(pixels: Pixels) -> str:
    return base64.b64encode(encode(_small(pixels), quality=80)).decode()


def unpack(text: str) -> Pixels:
    if not text or (pixels := decode(base64.b64decode(text))) is None:
        raise ValueError("is not a picture. Run `robotd calibrate` again")
    return pixels


@dataclass(frozen=True)
class Likeness:
    recognised: bool
    shift: float  # in widths of the picture


class Landmarks:
    """Corners in the backdrop. Some are on things that move; a moved camera shifts them all."""

    def __init__(self, backdrop: Pixels) -> None:
        self._relief = _relief(backdrop)
        strength = cv2.cornerMinEigenVal(self._relief, 9)
        usable = np.zeros(strength.shape, np.uint8)
        usable[PATCH:-PATCH, PATCH:-PATCH] = 1
        usable[strength < 12 * np.median(strength)] = 0  # a bare table's corners are noise
        corners = cv2.goodFeaturesToTrack(self._relief, LANDMARKS, 0.005, 20, None, usable, 9)
        self._corners = np.empty((0, 2), int) if corners is None else corners[:, 0].astype(int)

    def __bool__(self) -> bool:
        return len(self._corners) >= 2 * FEWEST

    def compare(self, pixels: Pixels) -> Likeness:
        relief = _relief(pixels)
        if relief.shape != self._relief.shape:
            return Likeness(False, 0.0)
        padded = np.pad(relief, SEARCH)
        shifts = []
        for x, y in self._corners:
            patch = self._relief[y - PATCH : y + PATCH + 1, x - PATCH : x + PATCH + 1]
            side = 2 * (PATCH + SEARCH) + 1
            around = padded[y - PATCH :, x - PATCH :][:side, :side]
            scores = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
            # A pattern matches in many places; the nearest one is taken.
            peaks = scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))
            peaks &= scores > max(SAME_LOOK, scores.max() - 0.05)
            if peaks.any():
                shifts.append(np.linalg.norm(np.argwhere(peaks) - SEARCH, axis=1).min())
        if len(shifts) < max(FEWEST, len(self._corners) / 5):
            return Likeness(False, 0.0)
        return Likeness(True, float(np.quantile(shifts, 1 / 3)) / relief.shape[1])


def _small(pixels: Pixels) -> Pixels:
    scale = min(1.0, WIDEST / pixels.shape[1])
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def _relief(pixels: Pixels) -> cv2.typing.MatLike:
    """Local contrast, which the strength and colour of the light leave alone."""
    shade = np.log(cv2.cvtColor(_small(pixels), cv2.COLOR_BGR2GRAY) + np.float32(16))
    return cv2.subtract(cv2.GaussianBlur(shade, (0, 0), 1.2), cv2.blur(shade, (21, 21)))
