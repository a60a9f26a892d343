"""A serial port for the Feetech SDK that blocks instead of spinning and has the line to itself."""

import fcntl
import select
import termios
import time
from contextlib import suppress
from typing import Protocol

import serial

from robotd.errors import RobotdError

BAUD = 1_000_000


class Line(Protocol):
    """Bytes to and from the servos. Raises OSError when the adapter is gone."""

    def write(self, data: bytes) -> None: ...
    def read(self, size: int, timeout_s: float) -> bytes: ...
    def discard_input(self) -> None: ...
    def close(self) -> None: ...


class SerialLine:
    def __init__(self, path: str) -> None:
        try:
            self._serial = serial.Serial(path, BAUD, timeout=0, write_timeout=0.02, exclusive=True)
        except serial.SerialException as error:
            raise RobotdError(
                f"Cannot open the arm's port: {error.strerror or error}. Check [arm] port in "
                "robotd.toml, the cable, that no other program has the port, and that you are "
                "in the dialout group."
            ) from None
        # pyserial's lock is advisory; this also keeps out programs that do not ask for it.
        fcntl.ioctl(self._serial, termios.TIOCEXCL)
        with suppress(ValueError, NotImplementedError):  # only FTDI adapters have a latency timer
            self._serial.set_low_latency_mode(True)

    def write(self, data: bytes) -> None:
        self._serial.write(data)

    def read(self, size: int, timeout_s: float) -> bytes:
        # Setting pyserial's timeout would reconfigure the adapter on every read.
        select.select([self._serial], [], [], timeout_s)
        return self._serial.read(size)

    def discard_input(self) -> None:
        self._serial.read(4096)

    def close(self) -> None:
        with suppress(OSError):
            fcntl.ioctl(self._serial, termios.TIOCNXCL)
        self._serial.close()


class Port:
    """The part of the SDK's `PortHandler` that its packet handler calls."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.is_using = False
        self.budget_s = 0.0
        self._deadline = 0.0
        self._dry = False

    def clearPort(self) -> None:
        """Called before each request: a late reply must not pass for the next one's."""
        self.line.discard_input()

    def writePort(self, packet: list[int]) -> int:
        self.line.write(bytes(packet))
        return len(packet)

    def setPacketTimeout(self, _packet_length: int) -> None:
        self._deadline = time.monotonic() + self.budget_s
        self._dry = False

    def readPort(self, length: int) -> bytes:
        if length <= 0:
            return b""
        left_s = self._deadline - time.monotonic()
        # What has already arrived is still read when this thread was held up, but a line that
        # babbles without end is given up on.
        data = self.line.read(length, max(left_s, 0.0)) if left_s > -self.budget_s else b""
        self._dry = not data
        return data

    def isPacketTimeout(self) -> bool:
        return self._dry
