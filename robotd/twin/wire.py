"""The servos' end of the Feetech protocol: `FF FF id length instruction params checksum`."""

from collections.abc import Callable
from itertools import takewhile

from scservo_sdk import (
    BROADCAST_ID,
    INST_PING,
    INST_READ,
    INST_SYNC_READ,
    INST_SYNC_WRITE,
    INST_WRITE,
)

from robotd.arm import registers as reg
from robotd.twin.faults import Faults
from robotd.twin.servo import Servo

HEADER = b"\xff\xff"


class Wire:
    def __init__(self, servos: list[Servo], faults: Faults) -> None:
        self.servos, self._faults = servos, faults
        self.on_goals: list[Callable[[], None]] = []  # probes at the far end of the bus
        self._pending = bytearray()

    def feed(self, data: bytes) -> bytes:
        """Take bytes from the host, in any portions, and return what the servos answer."""
        self._pending += data
        replies = b""
        while (start := self._pending.find(HEADER)) >= 0:
            del self._pending[:start]
            if len(self._pending) < 4 or len(self._pending) < (end := 4 + self._pending[3]):
                return replies
            body = bytes(self._pending[2 : end - 1])
            if len(body) < 3 or _checksum(body) != self._pending[end - 1]:
                del self._pending[0]
                continue
            del self._pending[:end]
            replies += self._faults.spoil(self._execute(body[0], body[2], body[3:]))
        del self._pending[:-1]
        return replies

    def _execute(self, id_: int, instruction: int, params: bytes) -> bytes:
        by_id = {servo[reg.ID]: servo for servo in self.servos if servo.supplied and not servo.deaf}
        if id_ in by_id and instruction == INST_PING:
            return _reply(by_id[id_])
        if len(params) < 2:
            return b""
        address, size, rest = params[0], params[1], params[2:]
        if id_ in by_id and instruction == INST_READ:
            return _reply(by_id[id_], address, size)
        if id_ in by_id and instruction == INST_WRITE:
            by_id[id_].write(address, params[1:])
            return _reply(by_id[id_])
        if id_ == BROADCAST_ID and instruction == INST_SYNC_READ:
            # The harsher account: each waits for the one before it, so none follows a dead one.
            in_turn = takewhile(by_id.__contains__, rest)
            return b"".join(_reply(by_id[each], address, size) for each in in_turn)
        if id_ == BROADCAST_ID and instruction == INST_SYNC_WRITE:
            for start in range(0, len(rest) - size, size + 1):
                if rest[start] in by_id:
                    by_id[rest[start]].write(address, rest[start + 1 : start + 1 + size])
            if address == reg.GOAL.address:
                for probe in self.on_goals:
                    probe()
        return b""


class DirectLine:
    """The bus without a terminal in between, for lockstep."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._unread = b""

    def write(self, data: bytes) -> None:
        self._unread += self._wire.feed(data)

    def read(self, size: int, timeout_s: float) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def discard_input(self) -> None:
        self._unread = b""

    def close(self) -> None:
        self.discard_input()


def _reply(servo: Servo, address: int = 0, size: int = 0) -> bytes:
    data = servo.memory[address : address + min(size, 250)]
    body = bytes([servo[reg.ID], len(data) + 2, servo[reg.STATUS]]) + data
    return HEADER + body + bytes([_checksum(body)])


def _checksum(body: bytes) -> int:
    return ~sum(body) & 0xFF
