"""Where commands arrive. However many do, and whatever they are, they get a share of each tick."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

import zmq

from robotd.daemon.access import Access
from robotd.protocol.commands import ANSWER_WITHIN_S, MAX_COMMAND_BYTES
from robotd.protocol.sockets import open_socket

COMMANDS_PER_TICK, WORK_PER_TICK_S = 8, 0.004
MOST_PARTS = 4  # the sender's identity, a request id, the delimiter and the command


class Inbox:
    def __init__(self, access: Access) -> None:
        self._socket = open_socket(zmq.ROUTER)
        self._socket.linger, self._socket.maxmsgsize = 100, MAX_COMMAND_BYTES
        self._socket.rcvhwm, self._socket.sndhwm = 4, 16  # for each sender
        self._bell = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._bell.setblocking(False)
        access.endpoints.bell.unlink(missing_ok=True)
        self._bell.bind(str(access.endpoints.bell))
        access.admit(access.endpoints.bell)
        access.listen(self._socket, "commands")
        self._parts: list[bytes] = []
        self._commands, self._worked_s, self._ticked_at = 0, 0.0, inf
        self.stale = False  # the senders of what is waiting may have given up on it

    def new_tick(self) -> None:
        self._commands, self._worked_s, now = 0, 0.0, time.monotonic()
        self.stale |= now - self._ticked_at > ANSWER_WITHIN_S - 1
        self._ticked_at = now

    def rung(self) -> bool:
        """Whether anyone has asked for a stop since the last call."""
        rings = 0
        with suppress(BlockingIOError):
            while rings < 64:
                self._bell.recv(16)
                rings += 1
        return rings > 0

    def serve(self, wait_s: float, answer: Callable[[bytes], bytes]) -> None:
        """Answer one command, if one comes within `wait_s`."""
        self.stale = self.stale and bool(self._socket.poll(0))
        if self._commands >= COMMANDS_PER_TICK or self._worked_s >= WORK_PER_TICK_S:
            time.sleep(wait_s)
        elif self._socket.poll(int(wait_s * 1000)):
            started = time.monotonic()
            self._take(answer, until=started + WORK_PER_TICK_S - self._worked_s)
            self._commands += 1
            self._worked_s += time.monotonic() - started

    def close(self) -> None:
        self._socket.close()
        self._bell.close()

    def _take(self, answer: Callable[[bytes], bytes], until: float) -> None:
        """A message with too many parts is dropped, over several ticks if need be."""
        while True:
            self._parts = [*self._parts[:MOST_PARTS], self._socket.recv()]
            if not self._socket.rcvmore:
                break
            if len(self._parts) > MOST_PARTS and time.monotonic() > until:
                return
        (*envelope, body), self._parts = self._parts, []
        if len(envelope) < MOST_PARTS:
            self._socket.send_multipart([*envelope, answer(body)])
