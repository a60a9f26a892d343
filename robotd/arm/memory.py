"""What a servo's memory table must say before robotd drives it, and what robotd sets there."""

from robotd.arm import GRIPPER
from robotd.arm import registers as reg
from robotd.arm.calibration import ServoCalibration
from robotd.arm.registers import Register
from robotd.errors import RobotdError
from robotd.protocol import JOINTS

SIZE = reg.STATUS.address + 1
CALIBRATED = (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)
BEYOND_RANGE_TICKS = 60  # 5°, less than one step of the limiter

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


def verify(joint: int, table: list[int], servo: ServoCalibration) -> None:
    name = JOINTS[joint]
    if (model := reg.MODEL.decode(table)) != reg.STS3215:
        raise RobotdError(
            f"{name} is servo model {model}, not an STS3215 ({reg.STS3215}). "
            "robotd drives only the SO-101's own servos."
        )
    verify_calibration(joint, table, servo)
    counts_turns = reg.PHASE.decode(table) & reg.MULTI_TURN_PHASE_BIT
    if reg.TORQUE_ENABLE.decode(table) and (reg.MODE.decode(table) or counts_turns):
        raise RobotdError(
            f"{name} is powered but not in single-turn position mode, and switching could "
            "jerk it. Support the arm, turn its power off and on, and start again."
        )


def verify_calibration(joint: int, table: list[int], servo: ServoCalibration) -> None:
    stored = [register.decode(table) for register in CALIBRATED]
    filed = [servo.homing_offset, servo.range_min, servo.range_max]
    if stored != filed:
        raise RobotdError(
            f"The calibration file is not this arm's: {JOINTS[joint]} holds offset, minimum and "
            f"maximum {stored}, the file says {filed}. Check that [arm] port is the follower "
            "and [arm] calibration its file, or run `lerobot-calibrate`."
        )


def require_in_range(joint: int, table: list[int]) -> None:
    """The servo clamps every goal to its range, so from outside it would leap there."""
    position, low, high = (r.decode(table) for r in (reg.POSITION, *CALIBRATED[1:]))
    if not low - BEYOND_RANGE_TICKS <= position <= high + BEYOND_RANGE_TICKS:
        raise RobotdError(
            f"{JOINTS[joint]} stands at {position}, outside its range of {low} to {high}, and "
            "would leap when powered. Move it in by hand, or sweep it fully in `lerobot-calibrate`."
        )


def changes(joint: int, table: list[int]) -> dict[Register, int]:
    """Locked first: the rest then lasts until power-off and never wears the flash."""
    wanted = {reg.LOCK: 1, **TUNING, **(GRIPPER_PROTECTION if joint == GRIPPER else {})}
    wanted[reg.PHASE] = reg.PHASE.decode(table) & ~reg.MULTI_TURN_PHASE_BIT
    return {
        register: value
        for register, value in wanted.items()
        if register.address >= len(table) or register.decode(table) != value
    }
