"""The daemon's frames and status, fetched once for all viewers and only while there are any."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from robotd.client import Client, RobotdError, Sample
from robotd.protocol import TICK_HZ
from robotd.protocol.commands import Status
from robotd.protocol.frames import Frame

HISTORY_S, STATUS_EVERY_S, WATCHED_FOR_S = 12, 0.2, 3.0


class Feed:
    def __init__(self, client: Client) -> None:
        self._client, self._loop = client, asyncio.get_running_loop()
        self.status: Status | None = None
        self.problem = ""  # why there is no status
        self.latest: Sample | None = None
        self.count = 0  # unlike `seq` it goes on rising when the daemon restarts
        self._frames: deque[Frame] = deque(maxlen=HISTORY_S * TICK_HZ)
        self._news, self._asked_at = asyncio.Event(), -WATCHED_FOR_S
        for work in (self._read_frames, self._read_status):
            threading.Thread(target=self._while_watched, args=(work,), daemon=True).start()

    async def frames_after(self, count: int) -> list[Frame]:
        """Waits a moment for one."""
        if not self._watched:
            self.status, self.latest, self.problem = None, None, "Connecting…"
            self._frames.clear()
        self._asked_at = time.monotonic()
        if count == self.count:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), STATUS_EVERY_S)
        return list(self._frames)[count - self.count :] if count != self.count else []

    @property
    def _watched(self) -> bool:
        return time.monotonic() - self._asked_at < WATCHED_FOR_S

    def _while_watched(self, work: Callable[[], None]) -> None:
        while not self._loop.is_closed():
            if self._watched:
                with suppress(RobotdError, RuntimeError):  # the daemon, or this server, has ended
                    work()
            time.sleep(STATUS_EVERY_S)

    def _read_frames(self) -> None:
        with closing(self._client.frames(newest=True)) as samples:
            for sample in samples:
                self._loop.call_soon_threadsafe(self._take, sample)
                if not self._watched:
                    return

    def _read_status(self) -> None:
        try:
            running = self._client.running()
            self.status, self.problem = self._client.status() if running else None, ""
        except RobotdError as error:
            self.status, self.problem = None, str(error)

    def _take(self, sample: Sample) -> None:
        self._frames.append(sample.frame)
        self.latest, self.count = sample, self.count + 1
        self._news.set()
        self._news = asyncio.Event()
