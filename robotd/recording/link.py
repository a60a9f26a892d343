"""The control process's end of recording: keeps each message until the recorder has saved it."""

import os
import shutil
import subprocess
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import zmq

from robotd import children
from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ
from robotd.protocol.sockets import open_socket
from robotd.recording.recovery import claim

BACKLOG_LIMIT = 10 * TICK_HZ  # about 30 MB
RESTART_AFTER_S = 1.0
HUNG_AFTER_S = 5.0
DRAIN_S = 15.0


class RecorderLink:
    _process: subprocess.Popen[bytes]
    _socket: zmq.Socket[bytes]

    def __init__(self, address: str, sessions: Path) -> None:
        self._address, self._sessions = address, sessions
        self._claim = claim(sessions, wait_s=10)
        self.free_bytes = shutil.disk_usage(sessions).free
        self._unsaved: deque[tuple[int, list[bytes]]] = deque()
        self._index = 0
        self._problem = ""
        self._patience_s = HUNG_AFTER_S
        self._heard_at = self._restart_at = 0.0
        self._start()

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def send(
        self, path: Path, topic: str, data: bytes = b"", jpegs: list[bytes] | None = None
    ) -> None:
        self._index += 1
        parts = [b"%d" % self._index, bytes(path), topic.encode(), data, *(jpegs or [])]
        self._unsaved.append((self._index, parts))
        self._socket.send_multipart(parts, zmq.NOBLOCK)

    def poll(self, wait_s: float = 0.0) -> str | None:
        """Take in acknowledgements, restart a dead recorder, and say if recording cannot go on."""
        while self._socket.poll(round(wait_s * 1000)):
            self._take(*self._socket.recv_multipart())
            wait_s = 0.0
        silent_s = time.monotonic() - self._heard_at
        if self._process.poll() is None:
            if silent_s > self._patience_s:
                self._process.kill()
                # It may only be slow, and copying a long run from the start again will not help.
                self._patience_s, self._heard_at = 2 * self._patience_s, time.monotonic()
        elif time.monotonic() > self._restart_at:
            self._restart_at = time.monotonic() + RESTART_AFTER_S
            with suppress(OSError):  # memory may be too short even to start it; then later
                self._start()
        if self._problem and self._unsaved:
            return f"The recording cannot be saved: {self._problem}."
        if self.unsaved > BACKLOG_LIMIT:
            return "The recorder is ten seconds behind. Check that the disk is working."
        return None

    def close(self) -> None:
        deadline = time.monotonic() + DRAIN_S
        while self._unsaved and time.monotonic() < deadline:
            self.poll(wait_s=0.05)
        self._stop()
        self._process.kill()  # it has nothing left to do, or does not do it
        os.close(self._claim)
        if self._unsaved:
            cause = self._problem or "the recorder did not answer"
            raise RobotdError(f"The last {self.unsaved} frames and events are not saved: {cause}.")

    def _take(self, saved: bytes, free_bytes: bytes, problem: bytes) -> None:
        self._heard_at = time.monotonic()
        if problem:
            self._problem = problem.decode()
            return
        self.free_bytes = int(free_bytes)
        while self._unsaved and self._unsaved[0][0] <= int(saved):
            self._unsaved.popleft()
            self._problem, self._patience_s = "", HUNG_AFTER_S

    def _start(self) -> None:
        arguments = self._address, str(self._sessions), "again" if self._index else "afresh"
        process = children.spawn("robotd.recording.recorder", *arguments, share=(self._claim,))
        if self._heard_at:
            self._stop()
        self._process, self._socket = process, open_socket(zmq.DEALER)
        self._socket.sndhwm = 0
        self._socket.connect(self._address)
        self._heard_at = time.monotonic()
        self._restart_at = self._heard_at + RESTART_AFTER_S
        for _, parts in self._unsaved:  # up to 30 MB, within a tick
            self._socket.send_multipart(parts, zmq.NOBLOCK, copy=False)

    def _stop(self) -> None:
        self._socket.close()
        children.dismiss(self._process)
