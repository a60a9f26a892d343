"""Pictures travel as JPEG, from the camera to the recording."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.uint8]  # rows, columns, BGR

QUALITY = 90


class Picture(Protocol):
    @property
    def t(self) -> float: ...
    @property
    def jpeg(self) -> bytes: ...


class Camera(Protocol):
    problem: str

    def latest(self) -> Picture | None: ...


@dataclass(frozen=True)
class Taken:
    t: float
    jpeg: bytes


def encode(pixels: Pixels, quality: int = QUALITY) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode(jpeg: bytes, flags: int = cv2.IMREAD_COLOR) -> Pixels | None:
    """None for a corrupt picture."""
    try:
        pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags)
    except cv2.error:  # empty, or its header claims a gigapixel
        return None
    return None if pixels is None else pixels.astype(np.uint8, copy=False)
