"""systemd's notify protocol: readiness, status, and a watchdog that only the tick feeds."""

import os
import socket
from contextlib import suppress


class Notifier:
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")  # taken, so that no child answers for us
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._feed_every_s = int(os.environ.pop("WATCHDOG_USEC", "0")) / 1e6 / 4
        self._fed_t: float | None = None
        self._status = ""

    def ticked(self, t: float, status: str, stopping: bool) -> None:
        lines = ["READY=1"] if self._fed_t is None else []
        if self._fed_t is None or 0 < self._feed_every_s <= t - self._fed_t:
            self._fed_t = t
            lines += ["WATCHDOG=1"] if self._feed_every_s else []
        if status != self._status:
            self._status = status
            lines += [f"STATUS={' '.join(status.split())}", *(["STOPPING=1"] if stopping else [])]
        if lines and self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out, suppress(OSError):
                out.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, self._address)
