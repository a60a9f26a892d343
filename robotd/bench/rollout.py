"""`lerobot-rollout`, with the twin's pictures where it expects webcams.

The first argument lists their sources as JSON; the others are LeRobot's.
"""

import json
import os
import sys
from typing import Any

import cv2

from robotd.inference.checkpoint import QUIET
from robotd.vision.pictures import decode
from robotd.vision.sources import open_source

SOURCE_SIZE = (640, 480)  # as the twin's; importing it would load Mesa beside torch
OPENCV = cv2.VideoCapture


class Webcam:
    """As much of `cv2.VideoCapture` as LeRobot uses. Like it, this decodes a JPEG for each read."""

    sources: list[str]

    def __new__(cls, index: int | str, *more: Any) -> Any:
        """A source that is a video file still needs OpenCV's own."""
        return super().__new__(cls) if isinstance(index, int) else OPENCV(index, *more)

    def __init__(self, index: int, *_: Any) -> None:
        self._pictures = open_source(self.sources[index], SOURCE_SIZE)
        self._settings: dict[int, float] = {}

    def read(self) -> tuple[bool, Any]:
        pixels = decode(next(jpeg for jpeg in self._pictures if isinstance(jpeg, bytes)))
        assert pixels is not None
        size = round(self.get(cv2.CAP_PROP_FRAME_WIDTH)), round(self.get(cv2.CAP_PROP_FRAME_HEIGHT))
        return True, pixels if size == SOURCE_SIZE else cv2.resize(pixels, size)

    def get(self, key: int) -> float:
        return self._settings.get(key, 0.0)

    def set(self, key: int, value: float) -> bool:
        self._settings[key] = value
        return True

    def isOpened(self) -> bool:
        return True

    def release(self) -> None:
        """The source ends with the process."""


def main() -> None:
    os.environ.update(QUIET)
    from lerobot.scripts import lerobot_rollout

    Webcam.sources = json.loads(sys.argv.pop(1))
    vars(cv2)["VideoCapture"] = Webcam
    lerobot_rollout.main()


if __name__ == "__main__":
    main()
