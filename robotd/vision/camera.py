"""A camera drained by its own thread, so the tick always gets the newest picture at once."""

import threading
import time
from contextlib import closing

import cv2

from robotd.errors import RobotdError
from robotd.vision.pictures import Picture, Taken
from robotd.vision.sources import open_source

REOPEN_AFTER_S = 1.0
USELESS_S = 2.0  # a camera that sends nothing usable for this long is opened again


class ThreadedCamera:
    def __init__(self, source: str | int, size: tuple[int, int]) -> None:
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
                            self._latest, self.problem, useless_since = Taken(now, jpeg), "", None
                            self.delivered += 1
                        elif now - (useless_since := useless_since or now) > USELESS_S:
                            raise RobotdError(jpeg)
            except (RobotdError, cv2.error) as error:
                self.problem = str(error)
            self._closing.wait(REOPEN_AFTER_S)
