"""The empty table as it looked at calibration, and whether a camera still sees it so."""

import base64
from math import inf

import cv2
import numpy as np

from robotd.vision.pictures import Pixels, decode, encode

WIDEST = 640
LANDMARKS = 36  # in each of the three reliefs
PATCH, SEARCH = 14, 36  # half sides, in pixels
SAME_LOOK = 0.74  # correlation
FEWEST = 3
DARK = np.float32(8)  # keeps the logarithm of black from being noise


def pack(pixels: Pixels) -> str:
    return base64.b64encode(encode(_small(pixels), quality=80)).decode()


def unpack(text: str) -> Pixels:
    if not text or (pixels := decode(base64.b64decode(text))) is None:
        raise ValueError("is not a picture. Run `robotd calibrate` again")
    return pixels


class Landmarks:
    """Corners in the backdrop. Some are on things that move; a moved camera shifts them all."""

    def __init__(self, backdrop: Pixels) -> None:
        self._reliefs = _reliefs(backdrop)
        self._corners = [
            (layer, x, y) for layer, each in enumerate(self._reliefs) for x, y in _corners(each)
        ]

    def __bool__(self) -> bool:
        return len(self._corners) >= 3 * FEWEST

    def shift(self, pixels: Pixels) -> float:
        """How far the view has moved, in widths of the picture. A large shift is only rough."""
        reliefs = _reliefs(pixels)
        if reliefs[0].shape != self._reliefs[0].shape:
            return inf
        padded, shifts = [np.pad(each, SEARCH) for each in reliefs], []
        for layer, x, y in self._corners:
            corner, side = np.s_[y - PATCH :, x - PATCH :], 2 * PATCH + 1
            around = padded[layer][corner][: side + 2 * SEARCH, : side + 2 * SEARCH]
            patch = self._reliefs[layer][corner][:side, :side]
            scores = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
            # A pattern matches in many places; the nearest one is taken.
            peaks = scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))
            peaks &= scores > max(SAME_LOOK, scores.max() - 0.05)
            if peaks.any():
                shifts.append(np.linalg.norm(np.argwhere(peaks) - SEARCH, axis=1).min())
        # What has moved by itself, such as a shadow, may have more corners than what has not.
        shifts.sort()
        if len(shifts) < FEWEST:
            return inf
        return float(shifts[max(FEWEST, len(shifts) // 4) - 1] / reliefs[0].shape[1])


def _corners(relief: cv2.typing.MatLike) -> list[list[int]]:
    strength = cv2.cornerMinEigenVal(relief, 9)
    usable = np.zeros(strength.shape, np.uint8)
    usable[PATCH:-PATCH, PATCH:-PATCH] = 1
    usable[strength < 12 * np.median(strength)] = 0  # a bare table's corners are noise
    corners = cv2.goodFeaturesToTrack(relief, LANDMARKS, 0.005, 14, None, usable, 9)
    return [] if corners is None else [[int(x), int(y)] for x, y in corners[:, 0]]


def _small(pixels: Pixels) -> Pixels:
    scale = min(1.0, WIDEST / pixels.shape[1])
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def _reliefs(pixels: Pixels) -> list[cv2.typing.MatLike]:
    """Local contrast, which a change of light leaves alone: in shade, and in two tints, which
    even a shadow does.
    """
    blue, green, red = cv2.split(np.log(cv2.GaussianBlur(_small(pixels), (0, 0), 1.2) + DARK))
    layers = cv2.add(green, red), cv2.subtract(red, blue), cv2.subtract(green, red)
    return [cv2.subtract(layer, cv2.blur(layer, (21, 21))) for layer in layers]
