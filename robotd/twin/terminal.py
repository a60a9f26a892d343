"""The twin's USB adapter: a pseudo-terminal behind a stable name, as udev gives a real one."""

import os
import select
import time
import tty
from contextlib import suppress
from pathlib import Path

from robotd.twin.faults import Faults
from robotd.twin.wire import Wire

LATE_S = 0.04


class Terminal:
    def __init__(self, link: Path, wire: Wire, faults: Faults) -> None:
        self._link, self._wire, self._faults = link, wire, faults
        self._ends: tuple[int, int] | None = None
        self._outbox: list[tuple[float, bytes]] = []
        self._plug()

    def serve(self, wait_s: float) -> bool:
        """True if bytes came from the host within `wait_s`."""
        if self._faults.on("unplug"):
            self.close()
            time.sleep(wait_s)
            return False
        master, _ = self._ends or self._plug()
        if asked := bool(select.select([master], [], [], wait_s)[0]):
            replies = self._wire.feed(os.read(master, 4096))
            delay_s = LATE_S if replies and self._faults.hits("late") else 0
            self._outbox.append((time.monotonic() + delay_s, replies))
        while self._outbox and self._outbox[0][0] <= time.monotonic():
            with suppress(BlockingIOError):  # nobody reads them
                os.write(master, self._outbox.pop(0)[1])
        return asked

    def close(self) -> None:
        self._link.unlink(missing_ok=True)
        for end in self._ends or ():
            os.close(end)
        self._ends = None

    def _plug(self) -> tuple[int, int]:
        master, slave = self._ends = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(os.ttyname(slave))
        return self._ends
