"""What a report needs from a run's frames, gathered as they are written."""

from collections import Counter
from typing import Any

import cv2
import numpy as np
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage

from robotd.recording import CAMERA_TOPIC
from robotd.recording.reader import Digest
from robotd.vision.pictures import Pixels, decode, encode

THUMBNAIL_WIDTH, THUMBNAIL_QUALITY = 208, 60


class Digester:
    def __init__(self) -> None:
        self._latest: dict[str, bytes] = {}
        self._moments: dict[str, dict[str, bytes]] = {}
        self._times: list[float] = []
        self._flags: Counter[str] = Counter()
        self._started, self._overhead = 0.0, "top"
        self._retuned = False

    def take(self, topic: str, time_ns: int, data: bytes, content: dict[str, Any]) -> None:
        """`content` is `data` as parsed, where that is JSON."""
        if topic.startswith(CAMERA_TOPIC):
            self._latest[topic.removeprefix(CAMERA_TOPIC)] = data
        elif topic == "/run":
            self._started = time_ns / 1e9
            self._overhead = content["table"]["camera"]["name"] if content["table"] else "top"
        elif topic == "/frame":
            self._times.append(content["t"])
            self._flags.update(content["flags"])
            self._moments.setdefault("start", dict(self._latest))
        elif content["kind"] in ("verdict", "result"):
            self._moments.setdefault(content["kind"], dict(self._latest))
        elif content["kind"] == "settings":
            self._retuned |= "result" not in self._moments

    def pictures(self) -> dict[str, bytes]:
        """Small JPEGs by MOMENT/CAMERA: the start, every view of the verdict, and the result."""
        found = {}
        for moment, views in self._moments.items():
            for camera in views if moment == "verdict" else self._main(views):
                if (pixels := _pixels(views[camera])) is not None:
                    size = THUMBNAIL_WIDTH, max(1, THUMBNAIL_WIDTH * len(pixels) // pixels.shape[1])
                    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.uint8)
                    found[f"{moment}/{camera}"] = encode(small, THUMBNAIL_QUALITY)
        return found

    def digest(self) -> Digest:
        brightness = warmth = None
        for camera in self._main(views := self._moments.get("start", {})):
            if (pixels := _pixels(views[camera])) is not None:
                blue, green, red = cv2.mean(pixels)[:3]
                brightness = round(0.299 * red + 0.587 * green + 0.114 * blue, 1)
                warmth = round((red + 1) / (blue + 1), 3)
        intervals_ms = 1000 * np.diff(self._times) if self._times[1:] else np.zeros(1)
        return Digest(
            started=round(self._started, 3),
            brightness=brightness,
            warmth=warmth,
            retuned=self._retuned,
            frames=len(self._times),
            mean_interval_ms=round(float(intervals_ms.mean()), 3),
            p99_interval_ms=round(float(np.percentile(intervals_ms, 99)), 1),
            worst_interval_ms=round(float(intervals_ms.max()), 1),
            flagged=self._flags,
        )

    def _main(self, views: dict[str, bytes]) -> list[str]:
        return [self._overhead] if self._overhead in views else list(views)[:1]


def _pixels(message: bytes) -> Pixels | None:
    return decode(CompressedImage.FromString(message).data, cv2.IMREAD_REDUCED_COLOR_2)
