"""A dataset does not say which units it is in, but measured positions are whole servo steps."""

import numpy as np

from robotd.arm import GRIPPER, Vector
from robotd.arm.calibration import DEGREES_PER_TICK, SHORTEST_SWEEP_TICKS, Calibration
from robotd.arm.registers import TICKS_PER_TURN
from robotd.inference.units import allowed_units
from robotd.protocol.sessions import Units

SAMPLES, FEWEST = 100, 8  # distinct positions of a joint; fewer could fit some grid by chance
OFF_STEP = 0.01


def possible_units(states: Vector, actions: Vector, calibration: Calibration) -> list[Units]:
    """Those of robotd's units that the data can be in; both only if it was not measured."""
    state, action = (
        {"min": values.min(0), "max": values.max(0), "std": values.std(0)}
        for values in (states, actions)
    )
    possible = allowed_units(state, action, calibration)
    stepped = _by_steps(states)
    return [stepped] if stepped and possible else possible


def _by_steps(states: Vector) -> Units | None:
    distinct = [np.unique(column) for column in states.T[:GRIPPER]]
    joints = [each[:: 1 + len(each) // SAMPLES] for each in distinct if len(each) >= FEWEST]
    if len(joints) < 2:
        return None
    # Degrees count from the middle of the sweep, which may lie between two ticks.
    if all(_whole(2 * positions / DEGREES_PER_TICK) for positions in joints):
        return "degrees"
    # The range cuts each joint's sweep into 200. One grid for all joints is rounding, not a servo.
    sweeps = np.arange(SHORTEST_SWEEP_TICKS, TICKS_PER_TURN)[:, None]
    fits = np.array([_whole((positions + 100) / 200 * sweeps) for positions in joints])
    return "range" if fits.any(axis=1).all() and not fits.all(axis=0).any() else None


def _whole(steps: Vector) -> Vector:
    return np.asarray((np.abs(steps - steps.round()) < OFF_STEP).all(axis=-1))
