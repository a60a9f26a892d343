"""Six STS3215 servos on one bus: attach, read, write, release."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from robotd.arm import GRIPPER, Pose, Vector, memory
from robotd.arm import registers as reg
from robotd.arm.calibration import Calibration
from robotd.arm.packets import SETUP_BUDGET_S, SETUP_TRIES, BusError, Packets
from robotd.arm.port import Line
from robotd.arm.registers import Alarm, Register
from robotd.protocol import JOINTS

# The block below is 2.2 ms on the wire; an FTDI adapter may add 16 ms. Within these bounds a read
# waits three times as long as usual, so that a lost reply hardly delays the tick's goal.
TICK_BUDGET_S = (0.010, 0.022)
BLOCK_START = reg.TORQUE_ENABLE.address
BLOCK_SIZE = memory.SIZE - BLOCK_START
KEPT_SQUEEZE = 10.0  # gripper units
KEPT_SAG_DEG = 4.0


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
        self._packets = Packets(line)
        self._ids = [servo.id for servo in calibration.servos]
        self._usual_s = 0.0
        self._missed: Counter[int] = Counter()  # by id, since the last whole answer

    def attach(self) -> tuple[Reading, Pose]:
        """Take the arm over where it is, never releasing torque. Returns the goal now in force."""
        tables = self.verify()
        for joint, table in enumerate(tables):
            if not reg.TORQUE_ENABLE.decode(table):
                memory.require_in_range(joint, table)
        for joint, table in enumerate(tables):
            for register, value in memory.changes(joint, table).items():
                self._set(joint, register, value)
        reading = self.read_patiently()
        # Weight and grip are carried by standing error. With the measured position as its goal
        # the arm would sink a little at each restart, and drop what it holds.
        error = reading.goal - reading.pose
        carrying = np.logical_and(reading.powered, reading.load) & (np.abs(error) < KEPT_SAG_DEG)
        goal = reading.pose + error * carrying
        if reading.powered[GRIPPER] and reading.load[GRIPPER] and error[GRIPPER] < 0:
            goal[GRIPPER] = reading.pose[GRIPPER] + max(error[GRIPPER], -KEPT_SQUEEZE)
        # The goal goes first, and is acknowledged: enabling torque may lunge to an old one.
        for joint, ticks in enumerate(self.calibration.to_ticks(goal)):
            self._set(joint, reg.GOAL, ticks)
            if not reading.powered[joint]:
                self._set(joint, reg.TORQUE_ENABLE, 1)
        return self.read_patiently(), goal

    def verify(self) -> list[list[int]]:
        """Are these the calibration's servos? Only reads, and returns their memory."""
        tables = []
        for joint, servo in enumerate(self.calibration.servos):
            if not (table := self._packets.read(servo.id, memory.SIZE)):
                raise self._silent([servo.id])
            memory.verify(joint, table, servo)
            tables.append(table)
        return tables

    def recognise(self) -> None:
        """Within a tick: is it the same arm? Replugged adapters can swap names."""
        size = reg.HOMING_OFFSET.address + reg.HOMING_OFFSET.size
        for joint, table in enumerate(self._read_all(0, size, TICK_BUDGET_S[1])):
            memory.verify_calibration(joint, table, self.calibration.servos[joint])

    def read(self, budget_s: float | None = None) -> Reading:
        least_s, most_s = TICK_BUDGET_S
        usual_s = most_s if self._missed else min(max(3 * self._usual_s, least_s), most_s)
        started = time.monotonic()
        blocks = self._read_all(BLOCK_START, BLOCK_SIZE, budget_s or usual_s)
        self._usual_s += 0.2 * (time.monotonic() - started - self._usual_s)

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

    def read_patiently(self) -> Reading:
        """For set-up, not for a tick."""
        for _ in range(SETUP_TRIES - 1):
            with suppress(BusError):
                return self.read(SETUP_BUDGET_S)
        return self.read(SETUP_BUDGET_S)

    def write(self, goal: Pose) -> None:
        """Send all six goals. This gets no reply, and it turns torque on."""
        ticks = self.calibration.to_ticks(goal)
        self._packets.write_all(reg.GOAL, dict(zip(self._ids, ticks, strict=True)))

    def release(self) -> None:
        """Turn torque off. Only for an arm that lies in its park pose, or in someone's hands."""
        for joint in range(len(JOINTS)):
            self._set(joint, reg.TORQUE_ENABLE, 0)

    def close(self) -> None:
        self._packets.close()

    def _set(self, joint: int, register: Register, value: int) -> None:
        if not self._packets.write(self._ids[joint], register, value):
            raise self._silent([self._ids[joint]])

    def _read_all(self, address: int, size: int, budget_s: float) -> list[list[int]]:
        # Each servo waits for the one before it, so a suspect is asked last. Those that then
        # answer are cleared, and the dead one can be named.
        order = sorted(self._ids, key=self._missed.__getitem__)
        blocks = self._packets.read_all(order, address, size, budget_s)
        if missing := [id_ for id_ in order if id_ not in blocks]:
            self._missed[missing[0]] += 1
            raise self._silent(missing)
        self._missed.clear()
        return [blocks[id_] for id_ in self._ids]

    def _silent(self, ids: list[int]) -> BusError:
        if len(ids) == len(JOINTS):
            return BusError(
                "The arm does not answer. Check its power supply, the cable to the first servo, "
                "and that no other program uses the port."
            )
        joint = min(self._ids.index(id_) for id_ in ids)
        others = f", nor do {len(ids) - 1} others" if ids[1:] else ""
        return BusError(
            f"{JOINTS[joint]} (servo {self._ids[joint]}) does not answer{others}. "
            "Check the arm's power supply and the cable to that servo."
        )
