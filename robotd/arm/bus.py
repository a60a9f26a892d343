"""Six STS3215 servos on one bus: attach, read, write, release."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scservo_sdk import COMM_SUCCESS, PacketHandler

from robotd.arm import GRIPPER, Pose, Vector
from robotd.arm import registers as reg
from robotd.arm.calibration import Calibration
from robotd.arm.port import Line, Port
from robotd.arm.registers import Alarm, Register
from robotd.errors import RobotdError
from robotd.protocol import JOINTS

SDK = PacketHandler(0)  # 0: little-endian, as the STS series is
TICK_BUDGET_S = 0.022  # the block below is 2.2 ms on the wire; an FTDI adapter may add 16 ms
SETUP_BUDGET_S = 0.05
BLOCK_START = reg.TORQUE_ENABLE.address
BLOCK_SIZE = reg.STATUS.address + 1 - BLOCK_START
KEPT_SQUEEZE = 10.0  # gripper units

# What LeRobot's follower writes, so that its checkpoints meet the arm they were trained on.
TUNING = {
    reg.RETURN_DELAY: 0,
    reg.MODE: 0,
    reg.P_GAIN: 16,
    reg.D_GAIN: 32,
    reg.I_GAIN: 0,
    reg.MAX_ACCELERATION: 254,
    reg.ACCELERATION: 254,
    reg.GOAL_SPEED: 0,
}
GRIPPER_PROTECTION = {
    reg.MAX_TORQUE: 500,
    reg.TORQUE_LIMIT: 500,  # MAX_TORQUE reaches this live limit only at power-up
    reg.PROTECTION_CURRENT: 250,
    reg.OVERLOAD_THRESHOLD: 25,
}


class BusError(RobotdError):
    """A servo did not answer, or the adapter is gone."""


@dataclass(frozen=True)
class Reading:
    pose: Pose
    load: Vector  # drive duty, -1 to 1
    temperature_c: list[int]
    alarms: list[Alarm]
    powered: list[bool]
    acceleration: list[int]  # a setting that a restart of the servo wipes
    goal: Pose


class ServoBus:
    def __init__(self, line: Line, calibration: Calibration) -> None:
        self.calibration = calibration
        self._port = Port(line)
        self._ids = [servo.id for servo in calibration.servos]

    def attach(self) -> tuple[Reading, Pose]:
        """Take the arm over where it is, never releasing torque. Returns the goal now in force."""
        tables = [self._memory(joint) for joint in range(len(JOINTS))]
        for joint, table in enumerate(tables):
            self._verify(joint, table)
        for joint, table in enumerate(tables):
            self._tune(joint, table)
        reading = _insist(lambda: self.read(SETUP_BUDGET_S))
        goal = reading.pose.copy()
        # A grip is standing error, so the measured position as goal would drop what is held.
        squeeze = goal[GRIPPER] - reading.goal[GRIPPER]
        if reading.powered[GRIPPER] and reading.load[GRIPPER] and squeeze > 0:
            goal[GRIPPER] -= min(squeeze, KEPT_SQUEEZE)
        # The goal goes first: enabling torque alone may lunge to an old one.
        self.write(goal)
        for joint, powered in enumerate(reading.powered):
            if not powered:
                self._set(joint, reg.TORQUE_ENABLE, 1)
        return _insist(lambda: self.read(SETUP_BUDGET_S)), goal

    def read(self, budget_s: float = TICK_BUDGET_S) -> Reading:
        blocks = self._sync_read(BLOCK_START, BLOCK_SIZE, budget_s)

        def column(register: Register) -> list[int]:
            return [register.decode(block, BLOCK_START) for block in blocks]

        return Reading(
            pose=self.calibration.from_ticks(column(reg.POSITION)),
            load=np.array(column(reg.LOAD)) / 1000,
            temperature_c=column(reg.TEMPERATURE),
            alarms=[Alarm(bits) for bits in column(reg.STATUS)],
            powered=[bool(flag) for flag in column(reg.TORQUE_ENABLE)],
            acceleration=column(reg.ACCELERATION),
            goal=self.calibration.from_ticks(column(reg.GOAL)),
        )

    def write(self, goal: Pose) -> None:
        """Send all six goals. This gets no reply, and it turns torque on."""
        pairs = zip(self._ids, self.calibration.to_ticks(goal), strict=True)
        data = [byte for id_, ticks in pairs for byte in (id_, *reg.GOAL.encode(ticks))]
        self._call(SDK.syncWriteTxOnly, 0, reg.GOAL.address, reg.GOAL.size, data, len(data))

    def release(self) -> None:
        """Turn torque off. Only for an arm that lies in its park pose."""
        for joint in range(len(JOINTS)):
            self._set(joint, reg.TORQUE_ENABLE, 0)

    def close(self) -> None:
        self._port.line.close()

    def _verify(self, joint: int, table: list[int]) -> None:
        name, servo = JOINTS[joint], self.calibration.servos[joint]
        if (model := reg.MODEL.decode(table)) != reg.STS3215:
            raise RobotdError(f"{name} is servo model {model}, not an STS3215 ({reg.STS3215}).")
        stored = [r.decode(table) for r in (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)]
        filed = [servo.homing_offset, servo.range_min, servo.range_max]
        if stored != filed:
            raise RobotdError(
                f"The calibration file is not this arm's: {name} holds offset, minimum and "
                f"maximum {stored}, the file says {filed}. Check that [arm] port is the follower "
                "and [arm] calibration its file, or run `lerobot-calibrate`."
            )
        counts_turns = reg.PHASE.decode(table) & reg.MULTI_TURN_PHASE_BIT
        if reg.TORQUE_ENABLE.decode(table) and (reg.MODE.decode(table) or counts_turns):
            raise RobotdError(
                f"{name} is powered but not in single-turn position mode, and switching could "
                "jerk it. Support the arm, turn its power off and on, and start again."
            )

    def _tune(self, joint: int, table: list[int]) -> None:
        # Locked first: the rest then lasts until power-off and never wears the flash.
        wanted = {reg.LOCK: 1, **TUNING, **(GRIPPER_PROTECTION if joint == GRIPPER else {})}
        wanted[reg.PHASE] = reg.PHASE.decode(table) & ~reg.MULTI_TURN_PHASE_BIT
        for register, value in wanted.items():
            if register.address >= len(table) or register.decode(table) != value:
                self._set(joint, register, value)

    def _memory(self, joint: int) -> list[int]:
        size = reg.LOCK.address + 1

        def fetch() -> list[int]:
            data, result, _ = self._call(SDK.readTxRx, SETUP_BUDGET_S, self._ids[joint], 0, size)
            self._expect(joint, result == COMM_SUCCESS and len(data) == size)
            return list(data)

        return _insist(fetch)

    def _set(self, joint: int, register: Register, value: int) -> None:
        def store() -> None:
            request = self._ids[joint], register.address, register.size, register.encode(value)
            result, _ = self._call(SDK.writeTxRx, SETUP_BUDGET_S, *request)
            self._expect(joint, result == COMM_SUCCESS)

        _insist(store)

    def _sync_read(self, address: int, size: int, budget_s: float) -> list[list[int]]:
        self._call(SDK.syncReadTx, budget_s, address, size, self._ids, len(self._ids))
        blocks = []
        for joint, id_ in enumerate(self._ids):
            data, result, _ = self._call(SDK.readRx, budget_s, id_, size)
            self._expect(joint, result == COMM_SUCCESS and len(data) == size)
            blocks.append(data)
        return blocks

    def _call(self, method: Callable[..., Any], budget_s: float, *arguments: object) -> Any:
        self._port.budget_s = budget_s
        try:
            return method(self._port, *arguments)
        except OSError as error:
            raise BusError(f"The arm's USB adapter is gone ({error}). Check its cable.") from None
        finally:
            self._port.is_using = False  # the SDK leaves it set after an exception

    def _expect(self, joint: int, answered: bool) -> None:
        if not answered:
            raise BusError(
                f"{JOINTS[joint]} (servo {self._ids[joint]}) does not answer. "
                "Check the arm's power supply and the cable to that servo."
            )


def _insist[T](action: Callable[[], T]) -> T:
    """Three tries, for set-up only: a tick has no time to repeat anything."""
    for _ in range(2):
        with suppress(BusError):
            return action()
    return action()
