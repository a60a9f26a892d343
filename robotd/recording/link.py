"""The control process's end of recording: keeps each message until the recorder has saved it."""

import time
from collections import deque
from pathlib import Path

import zmq

from robotd import children
from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ
from robotd.protocol.endpoints import open_socket

BACKLOG_LIMIT = 10 * TICK_HZ  # about 30 MB
RESTART_AFTER_S = 1.0
DRAIN_S = 15.0


class RecorderLink:
    def __init__(self, address: str, sessions: Path) -> None:
        self._address = address
        self._unsaved: deque[tuple[int, list[bytes]]] = deque()
        self._index = 0
        self._problem = ""
        self._start(str(sessions))

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def send(
        self, path: Path, topic: str, data: bytes = b"", jpegs: list[bytes] | None = None
    ) -> None:
        self._index += 1
        parts = [b"%d" % self._index, bytes(path), topic.encode(), data, *(jpegs or [])]
        self._unsaved.append((self._index, parts))
        self._socket.send_multipart(parts, zmq.NOBLOCK, copy=False)

    def problem(self, wait_s: float = 0.0) -> str | None:
        """Take in acknowledgements, restart a dead recorder, and say if recording cannot go on."""
        while self._socket.poll(round(wait_s * 1000)):
            saved, problem = self._socket.recv_multipart()
            self._problem, wait_s = problem.decode(), 0.0
            while self._unsaved and self._unsaved[0][0] <= int(saved):
                self._unsaved.popleft()
        if self._process.poll() is not None and time.monotonic() > self._restart_at:
            self._stop()
            self._start()
        if self._problem and self._unsaved:
            return f"The recording cannot be saved: {self._problem}."
        if self.unsaved > BACKLOG_LIMIT:
            return "The recorder is ten seconds behind. Check that the disk is working."
        return None

    def close(self) -> None:
        deadline = time.monotonic() + DRAIN_S
        while self._unsaved and time.monotonic() < deadline:
            self.problem(wait_s=0.05)
        self._stop()
        if self._unsaved:
            cause = self._problem or "the recorder did not answer"
            raise RobotdError(f"The last {self.unsaved} frames and events are not saved: {cause}.")

    def _start(self, *recover_in: str) -> None:
        self._socket = open_socket(zmq.DEALER)
        self._socket.sndhwm = 0
        self._socket.connect(self._address)
        self._process = children.spawn("robotd.recording.recorder", self._address, *recover_in)
        self._restart_at = time.monotonic() + RESTART_AFTER_S
        for _, parts in self._unsaved:
            self._socket.send_multipart(parts, zmq.NOBLOCK, copy=False)

    def _stop(self) -> None:
        self._socket.close()
        children.dismiss(self._process)
