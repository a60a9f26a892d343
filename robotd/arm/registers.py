"""The STS3215's memory table, as far as robotd uses it."""

from collections.abc import Sequence
from enum import IntFlag
from typing import NamedTuple

from scservo_sdk import SCS_TOHOST, SCS_TOSCS


class Register(NamedTuple):
    address: int
    size: int = 1
    sign_bit: int | None = None  # signed fields are sign and magnitude

    def encode(self, value: int) -> bytes:
        raw: int = value if self.sign_bit is None else SCS_TOSCS(value, self.sign_bit)
        return raw.to_bytes(self.size, "little")

    def decode(self, block: Sequence[int], block_address: int = 0) -> int:
        start = self.address - block_address
        raw = int.from_bytes(block[start : start + self.size], "little")
        return raw if self.sign_bit is None else int(SCS_TOHOST(raw, self.sign_bit))


FIRMWARE_MAJOR = Register(0)
FIRMWARE_MINOR = Register(1)
MODEL = Register(3, 2)
ID = Register(5)
RETURN_DELAY = Register(7)
MIN_POSITION = Register(9, 2)
MAX_POSITION = Register(11, 2)
MAX_TEMPERATURE = Register(13)
MAX_TORQUE = Register(16, 2)
PHASE = Register(18)
P_GAIN = Register(21)
D_GAIN = Register(22)
I_GAIN = Register(23)
MIN_DRIVE = Register(24, 2)
PROTECTION_CURRENT = Register(28, 2)
HOMING_OFFSET = Register(31, 2, sign_bit=11)
MODE = Register(33)
DRIVE_AFTER_OVERLOAD = Register(34)
OVERLOAD_TIME = Register(35)
OVERLOAD_THRESHOLD = Register(36)
TORQUE_ENABLE = Register(40)
ACCELERATION = Register(41)
GOAL = Register(42, 2, sign_bit=15)
GOAL_SPEED = Register(46, 2, sign_bit=15)
TORQUE_LIMIT = Register(48, 2)
LOCK = Register(55)
POSITION = Register(56, 2, sign_bit=15)
SPEED = Register(58, 2, sign_bit=15)
LOAD = Register(60, 2, sign_bit=10)
VOLTAGE = Register(62)
TEMPERATURE = Register(63)
STATUS = Register(65)
MOVING = Register(66)
MAX_ACCELERATION = Register(85)

STS3215 = 777
TICKS_PER_TURN = 4096
MULTI_TURN_PHASE_BIT = 0x10


class Alarm(IntFlag):
    VOLTAGE = 1
    ANGLE_SENSOR = 2
    HEAT = 4
    CURRENT = 8
    OVERLOAD = 32
