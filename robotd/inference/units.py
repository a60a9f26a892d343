"""Checkpoints do not say which units they use, but their statistics often give it away."""

from contextlib import suppress
from typing import get_args

import numpy as np

from robotd.arm import GRIPPER, ROLL, Vector
from robotd.arm.calibration import DEGREES_PER_TICK, Calibration
from robotd.errors import RobotdError
from robotd.protocol import JOINTS
from robotd.protocol.sessions import Units

type Stats = dict[str, Vector]

BEYOND_TRAVEL_DEG = 30.0  # more than two SO-101s differ by


def check_units(units: Units, state: Stats, action: Stats, calibration: Calibration) -> None:
    """Refuse if the training data cannot have been in `units`."""
    known = [s[k].ravel() for s in (state, action) for k in ("min", "max", "mean") if k in s]
    if not known:
        return
    values = np.array(known)
    spreads = [stats["std"].max() for stats in (state, action) if "std" in stats]
    if values.any() and np.abs(values).max() < 2 * np.pi and max(spreads, default=0) < 2:
        raise RobotdError("it was trained on radians; robotd speaks LeRobot's degrees and range.")

    low, high = calibration.limits
    slack = np.full(len(JOINTS), BEYOND_TRAVEL_DEG)
    slack[ROLL], slack[GRIPPER] = 15.0, 5.0
    outside = (values < np.minimum(low, -100 * (low < 0)) - slack) | (
        values > np.maximum(high, 100) + slack
    )
    if outside.any():
        row, joint = np.argwhere(outside)[0]
        raise RobotdError(
            f"its training data has {JOINTS[joint]} at {values[row, joint]:.0f}, which this arm "
            "reaches in neither of its units. It was probably recorded with LeRobot's calibration "
            "of early 2025, whose degrees have other zeros. Record and train again."
        )

    evidence = _evidence(np.abs(values[:, :GRIPPER]), state, calibration)
    if evidence and evidence[0] != units:
        raise RobotdError(
            f'its file says units = "{units}", but {evidence[1]}. Set units = "{evidence[0]}".'
        )


def allowed_units(state: Stats, action: Stats, calibration: Calibration) -> list[Units]:
    allowed = []
    for units in get_args(Units):
        with suppress(RobotdError):
            check_units(units, state, action, calibration)
            allowed.append(units)
    return allowed


def _evidence(sizes: Vector, state: Stats, calibration: Calibration) -> tuple[Units, str] | None:
    if sizes.max() > 105:  # recorded rollouts overshoot the range's ends a little
        return "degrees", f"its training data reaches {sizes.max():.0f}, and the range ends at 100"
    if (sizes == 100).any():
        return "range", "its training data stops at exactly 100, as only the range does"
    if "min" not in state or "max" not in state:
        return None
    # An extreme is one measured position, so it is a whole number of half ticks from the middle.
    extremes = np.array([state["min"].ravel(), state["max"].ravel()])
    if np.count_nonzero(extremes[:, :GRIPPER] % 1) < GRIPPER:
        return None
    candidates: tuple[Units, ...] = ("degrees", "range")
    for units in candidates:
        half_ticks = calibration.from_units(extremes, units)[:, :GRIPPER] * 2 / DEGREES_PER_TICK
        if np.abs(half_ticks - half_ticks.round()).max() < 0.01:
            return units, f"the positions in its training data are whole servo steps in {units}"
    return None
