"""Requests to servos by their ids, each within a time budget."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scservo_sdk import COMM_SUCCESS, PKT_ID, PKT_PARAMETER0, PacketHandler

from robotd.arm.port import Line, Port
from robotd.arm.registers import Register
from robotd.errors import RobotdError

SDK = PacketHandler(0)  # 0: little-endian, as the STS series is
SETUP_BUDGET_S = 0.05
SETUP_TRIES = 3  # a tick has no time to repeat anything


class BusError(RobotdError):
    """A servo did not answer, or the adapter is gone."""


class Packets:
    def __init__(self, line: Line) -> None:
        self._port = Port(line)

    def read(self, id_: int, size: int) -> list[int] | None:
        """The start of one servo's memory."""
        for _ in range(SETUP_TRIES):
            data, result, _ = self._call(SDK.readTxRx, SETUP_BUDGET_S, id_, 0, size)
            if result == COMM_SUCCESS and len(data) == size:
                return list(data)
        return None

    def write(self, id_: int, register: Register, value: int) -> bool:
        request = id_, register.address, register.size, register.encode(value)
        return any(
            self._call(SDK.writeTxRx, SETUP_BUDGET_S, *request)[0] == COMM_SUCCESS
            for _ in range(SETUP_TRIES)
        )

    def read_all(
        self, ids: list[int], address: int, size: int, budget_s: float
    ) -> dict[int, list[int]]:
        """The blocks of those that answered."""
        self._call(SDK.syncReadTx, budget_s, address, size, ids, len(ids))
        blocks = {}
        for _ in ids:
            packet, result = self._call(SDK.rxPacket, budget_s)
            if result == COMM_SUCCESS and len(block := packet[PKT_PARAMETER0:-1]) == size:
                blocks[packet[PKT_ID]] = block
        return blocks

    def write_all(self, register: Register, values: dict[int, int]) -> None:
        """This gets no reply."""
        data = [byte for id_, value in values.items() for byte in (id_, *register.encode(value))]
        self._call(SDK.syncWriteTxOnly, 0, register.address, register.size, data, len(data))

    def close(self) -> None:
        self._port.line.close()

    def _call(self, method: Callable[..., Any], budget_s: float, *arguments: object) -> Any:
        self._port.budget_s = budget_s
        try:
            with suppress(IndexError):  # the SDK indexes into a reply however short it is
                return method(self._port, *arguments)
            raise BusError("A reply on the arm's bus was garbled. Check its cables.")
        except OSError as error:
            raise BusError(f"The arm's USB adapter is gone ({error}). Check its cable.") from None
        finally:
            self._port.is_using = False  # the SDK leaves it set after an exception
