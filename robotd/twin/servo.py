"""One STS3215 as its bus sees it: a memory table, a position loop and its protections."""

from math import copysign

from robotd.arm import registers as reg
from robotd.arm.calibration import ServoCalibration
from robotd.arm.registers import Alarm, Register

FACTORY = {
    reg.FIRMWARE_MAJOR: 3,
    reg.FIRMWARE_MINOR: 10,
    reg.MODEL: reg.STS3215,
    reg.MAX_TEMPERATURE: 70,
    reg.MAX_TORQUE: 1000,
    reg.PHASE: 12,
    reg.P_GAIN: 32,
    reg.D_GAIN: 32,
    reg.MIN_DRIVE: 16,
    reg.PROTECTION_CURRENT: 310,
    reg.DRIVE_AFTER_OVERLOAD: 20,
    reg.OVERLOAD_TIME: 200,
    reg.OVERLOAD_THRESHOLD: 80,
    reg.TORQUE_LIMIT: 1000,
    reg.LOCK: 1,
    reg.VOLTAGE: 120,
}
DEAD_ZONE_TICKS = 1
OVERLOAD, HEAT, CURRENT = Alarm.OVERLOAD.value, Alarm.HEAT.value, Alarm.CURRENT.value  # for speed
STILL_TICKS_S = 50
# A gripper at half drive reaches 50 °C within a minute.
AMBIENT_C, FULL_DRIVE_RISE_C, WARMING_S = 32.0, 280.0, 200.0


class Servo:
    def __init__(self, calibration: ServoCalibration) -> None:
        self.memory = bytearray(256)
        stored = {
            reg.ID: calibration.id,
            reg.HOMING_OFFSET: calibration.homing_offset,
            reg.MIN_POSITION: calibration.range_min,
            reg.MAX_POSITION: calibration.range_max,
        }
        for register, value in (FACTORY | stored).items():
            self[register] = value
        self[reg.TEMPERATURE] = round(AMBIENT_C)
        self._flash = bytes(self.memory)
        self._calibrated_offset = calibration.homing_offset
        self._straining_s = 0.0
        self._tripped = False
        self.temperature_c = AMBIENT_C
        self.forced = Alarm(0)
        self.supplied, self.deaf = True, False

    def supply(self, on: bool) -> None:
        if self.supplied and not on:
            self.memory[:] = self._flash
        self.supplied = on

    def __getitem__(self, register: Register) -> int:
        return register.decode(self.memory)

    def __setitem__(self, register: Register, value: int) -> None:
        self.memory[register.address : register.address + register.size] = register.encode(value)

    def write(self, address: int, data: bytes) -> None:
        self.memory[address : address + len(data)] = data
        if address < reg.TORQUE_ENABLE.address and not self[reg.LOCK]:
            self._flash = self._flash[:address] + data + self._flash[address + len(data) :]
        if address <= reg.GOAL.address < address + len(data):
            self[reg.TORQUE_ENABLE] = 1

    def drive(self, shaft_ticks: float, speed_ticks_s: float, dt_s: float) -> float:
        """Sense the shaft and return the motor's duty, from -1 to 1.

        Of the two accounts of enabling torque this is the harsher: it lunges to the stored goal.
        """
        shift = self._calibrated_offset - self[reg.HOMING_OFFSET]
        position = (round(shaft_ticks) + shift) % reg.TICKS_PER_TURN
        goal = min(max(self[reg.GOAL], self[reg.MIN_POSITION]), self[reg.MAX_POSITION])
        error = goal - position
        demand = 0.0
        if self[reg.TORQUE_ENABLE] and abs(error) > DEAD_ZONE_TICKS:
            demand = abs(error) * self[reg.P_GAIN] / 4 + self[reg.MIN_DRIVE]
        moving = abs(speed_ticks_s) > STILL_TICKS_S
        duty = copysign(self._protect(min(demand, self[reg.TORQUE_LIMIT]), moving, dt_s), error)
        self[reg.POSITION], self[reg.SPEED] = position, round(speed_ticks_s)
        self[reg.LOAD], self[reg.MOVING] = round(duty), moving
        rise_c = FULL_DRIVE_RISE_C * (duty / 1000) ** 2
        self.temperature_c += (AMBIENT_C + rise_c - self.temperature_c) * dt_s / WARMING_S
        self[reg.TEMPERATURE] = round(self.temperature_c)
        return duty / 1000

    def _protect(self, demand: float, moving: bool, dt_s: float) -> float:
        straining = demand > 10 * self[reg.OVERLOAD_THRESHOLD] and not moving
        self._straining_s = self._straining_s + dt_s if straining else 0.0
        reduced = 10 * self[reg.DRIVE_AFTER_OVERLOAD]
        trips = self._straining_s > self[reg.OVERLOAD_TIME] / 100
        self._tripped = trips or (self._tripped and demand >= reduced)
        overheated = self.temperature_c > self[reg.MAX_TEMPERATURE]
        status = self.forced.value | OVERLOAD * self._tripped | HEAT * overheated
        self[reg.STATUS] = status
        if status & CURRENT:
            self[reg.TORQUE_ENABLE] = 0
        return 0.0 if overheated else min(demand, reduced) if status & OVERLOAD else demand
