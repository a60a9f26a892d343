"""The doctor's look at the servos. It only reads."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from statistics import median

from robotd.arm import ROLL, memory
from robotd.arm import registers as reg
from robotd.arm.bus import BLOCK_SIZE, BLOCK_START, TICK_BUDGET_S, ServoBus
from robotd.arm.calibration import WRAP_MARGIN_TICKS, Calibration, ServoCalibration
from robotd.arm.leader import about_leader
from robotd.arm.packets import BusError, Packets
from robotd.arm.port import SerialLine
from robotd.arm.registers import Alarm
from robotd.control.faults import RULES
from robotd.control.servo_monitor import HOT_C
from robotd.errors import RobotdError
from robotd.protocol import JOINTS
from robotd.setup.findings import Finding
from robotd.workspace.config import LeaderConfig, Workspace
from robotd.workspace.files import read

READS = 100
LOWEST_VOLTS = 4.5  # the kits come with 5, 7.4 or 12 V


def check_servos(port: str, calibration: Calibration | None) -> Iterator[Finding]:
    servos: list[ServoCalibration | None] = [*calibration.servos] if calibration else [None] * 6
    ids = [servo.id if servo else joint + 1 for joint, servo in enumerate(servos)]
    with closing(Packets(SerialLine(port))) as packets:
        tables = [packets.read(id_, memory.SIZE) for id_ in ids]
        if not any(tables):
            raise RobotdError("No servo answers. Check the arm's power supply and its first cable.")
        for joint, table in enumerate(tables):
            troubles = list(_troubles(joint, table, servos[joint])) if table else []
            if not table:
                remedy = "Check its cable, or give it its id with `lerobot-setup-motors`."
                yield Finding("problem", JOINTS[joint], f"Servo {ids[joint]} is silent. {remedy}")
            elif troubles:
                yield Finding("problem", JOINTS[joint], " ".join(troubles))
            else:
                state = f"{reg.VOLTAGE.decode(table) / 10} V, {reg.TEMPERATURE.decode(table)} °C"
                fits = ", holds the file's calibration" if calibration else ""
                yield Finding("ok", JOINTS[joint], f"{state}, firmware {_firmware(table)}{fits}.")
        if len({_firmware(table) for table in tables if table}) > 1:
            remedy = "robotd takes that, but LeRobot does not: update them with Feetech's tool."
            yield Finding("note", "servos", f"Their firmware differs. {remedy}")
        if all(tables):
            yield _check_line(packets, ids)


def check_leader(workspace: Workspace, config: LeaderConfig) -> Finding:
    try:
        calibration = read(Calibration, workspace.path(config.calibration))
        with closing(ServoBus(SerialLine(str(workspace.path(config.port))), calibration)) as bus:
            powered = any(reg.TORQUE_ENABLE.decode(table) for table in bus.verify())
    except RobotdError as error:
        return Finding("problem", "leader", about_leader(error))
    if powered:
        return Finding("problem", "leader", "Its torque is on. Turn its power off and on.")
    return Finding("ok", "leader", "It is limp and holds the file's calibration.")


def _firmware(table: list[int]) -> str:
    return f"{reg.FIRMWARE_MAJOR.decode(table)}.{reg.FIRMWARE_MINOR.decode(table)}"


def _troubles(joint: int, table: list[int], servo: ServoCalibration | None) -> Iterator[str]:
    for alarm in Alarm(reg.STATUS.decode(table)):
        if (JOINTS[joint], alarm) != ("gripper", Alarm.OVERLOAD):
            yield RULES[str(alarm.name).lower()].sentence.format("It")
    if (celsius := reg.TEMPERATURE.decode(table)) >= HOT_C:
        yield f"It is at {celsius} °C. Let it cool."
    if (volts := reg.VOLTAGE.decode(table) / 10) < LOWEST_VOLTS:
        yield f"It gets only {volts} V. Check the power supply."
    if not servo:
        return
    try:
        memory.verify(joint, table, servo)
        memory.require_in_range(joint, table)
    except RobotdError as error:
        yield str(error)
        return
    again = "Run `lerobot-calibrate` again, starting with the joint in the middle of its travel."
    ends = servo.range_min, reg.TICKS_PER_TURN - 1 - servo.range_max
    if joint != ROLL and max(ends) < WRAP_MARGIN_TICKS:
        yield f"Its range is a whole turn, so its travel crosses the wrap at 0/4095. {again}"


def _check_line(packets: Packets, ids: list[int]) -> Finding:
    took_ms = []
    for _ in range(READS):
        started = time.monotonic()
        with suppress(BusError):
            if len(packets.read_all(ids, BLOCK_START, BLOCK_SIZE, TICK_BUDGET_S[1])) == len(ids):
                took_ms.append(1000 * (time.monotonic() - started))
    text = f"{len(took_ms)} of {READS} reads answered in time"
    if len(took_ms) < 0.97 * READS:
        remedy = "Reseat the servo cables, and plug the board in without a hub."
        return Finding("problem", "bus", f"Only {text}. {remedy}")
    return Finding("ok", "bus", f"{text}, in a median of {median(took_ms):.1f} ms.")
