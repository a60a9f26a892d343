"""A serial port for the Feetech SDK that blocks instead of spinning and has the line to itself."""

import fcntl
import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import serial

from robotd.arm.port_users import other_users
from robotd.errors import RobotdError

BAUD = 1_000_000


class Line(Protocol):
    """Bytes to and from the servos. Raises OSError when the adapter is gone."""

    def write(self, data: bytes) -> None: ...
    def read(self, size: int, timeout_s: float) -> bytes: ...
    def discard_input(self) -> None: ...
    def close(self) -> None: ...


class SerialLine:
    """Opens the port again once an unplugged adapter is back."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._serial: serial.Serial | None = None
        if users := other_users(path):
            raise RobotdError(f"The arm's port {path} is in use by {users[0]}. End that program.")
        try:
            self.discard_input()
        except OSError as error:
            raise RobotdError(
                f"Cannot open the arm's port: {error}. Check [arm] port in robotd.toml, the "
                "cable, that no other program has the port, and that you are in the dialout group."
            ) from None

    def write(self, data: bytes) -> None:
        with self._opened() as port:
            # pyserial's write reports a timeout if this thread was held up, though all was sent.
            if os.write(port.fileno(), data) < len(data):
                raise OSError("its buffer is full")

    def read(self, size: int, timeout_s: float) -> bytes:
        with self._opened() as port:
            # Setting pyserial's timeout would reconfigure the adapter on every read.
            select.select([port], [], [], timeout_s)
            return port.read(size)

    def discard_input(self) -> None:
        with self._opened() as port:
            port.read(4096)

    def close(self) -> None:
        if port := self._serial:
            self._serial = None
            with suppress(OSError, termios.error):
                port.reset_output_buffer()  # closing waits up to 30 s for what is unsent
                fcntl.ioctl(port, termios.TIOCNXCL)
            port.close()

    @contextmanager
    def _opened(self) -> Iterator[serial.Serial]:
        try:
            if not self._serial:
                self._serial = serial.Serial(self._path, BAUD, timeout=0, exclusive=True)
                # pyserial's lock is advisory; this also keeps out programs that do not ask for it.
                fcntl.ioctl(self._serial, termios.TIOCEXCL)
                with suppress(ValueError, NotImplementedError):  # only FTDI has a latency timer
                    self._serial.set_low_latency_mode(True)
            yield self._serial
        except (OSError, termios.error) as error:
            self.close()  # at once, or the kernel gives the adapter another name when it is back
            raise OSError(error.args[-1]) from None


class Port:
    """The part of the SDK's `PortHandler` that its packet handler calls."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.is_using = False
        self.budget_s = 0.0
        self._deadline = 0.0
        self._dry = False
        self._arrived = b""

    def clearPort(self) -> None:
        """Called before each request: a late reply must not pass for the next one's."""
        self.line.discard_input()
        self._arrived = b""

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
        if not self._arrived and left_s > -self.budget_s:
            self._arrived = self.line.read(512, max(left_s, 0.0))  # each call lets other threads in
        data, self._arrived = self._arrived[:length], self._arrived[length:]
        self._dry = not data
        return data

    def isPacketTimeout(self) -> bool:
        return self._dry
