"""A camera drained by its own thread, so the tick always gets the newest picture at once."""

import threading
import time
from contextlib import closing

import cv2
import numpy as np

from robotd.errors import RobotdError
from robotd.vision.pictures import Picture, Taken, decode, encode
from robotd.vision.sources import open_source

REOPEN_AFTER_S = 1.0
USELESS_S = 2.0  # a camera that sends nothing usable for this long is opened again


class ThreadedCamera:
    def __init__(self, source: str | int, size: tuple[int, int], rotation: int = 0) -> None:
        self._turns = rotation // 90
        size = size[::-1] if self._turns % 2 else size  # as the sensor has it
        self.problem = ""  # why it last failed to open or read
        self.delivered = 0
        self._latest: Picture | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._drain, args=(source, size), daemon=True)
        self._thread.start()

    def latest(self) -> Picture | None:
        return self._latest

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=1.0)  # a starved camera blocks its read for ten seconds

    def _upright(self, jpeg: bytes) -> bytes:
        pixels = decode(jpeg) if self._turns else None
        return jpeg if pixels is None else encode(np.rot90(pixels, -self._turns))

    def _drain(self, source: str | int, size: tuple[int, int]) -> None:
        while not self._closing.is_set():
            try:
                with closing(open_source(source, size)) as pictures:
                    useless_since: float | None = None
                    for jpeg in pictures:
                        now = time.monotonic()
                        if self._closing.is_set():
                            return
                        if isinstance(jpeg, bytes):
                            self._latest = Taken(now, self._upright(jpeg))
                            self.problem, useless_since = "", None
                            self.delivered += 1
                        elif now - (useless_since := useless_since or now) > USELESS_S:
                            raise RobotdError(jpeg)
            except (RobotdError, cv2.error) as error:
                self.problem = str(error)
            self._closing.wait(REOPEN_AFTER_S)
