import os
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.live import rig
from robotd.arm import registers as reg
from robotd.arm.bus import ServoBus
from robotd.arm.packets import BusError
from robotd.arm.port import SerialLine
from robotd.errors import RobotdError
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine
from robotd.twin.world import World
from tests.conftest import CALIBRATION, RAISED, eventually


@pytest.fixture
def world():
    return World(Variation.draw(0))


def connect(world):
    return ServoBus(DirectLine(world.wire), world.calibration)


def spy(world):
    """Every write that reaches a servo, as (id, address, data)."""
    writes = []
    for servo in world.wire.servos:

        def write(address, data, servo=servo, original=servo.write):
            writes.append((servo[reg.ID], address, bytes(data)))
            original(address, data)

        servo.write = write
    return writes


def test_a_limp_arm_gets_its_own_position_as_goal_before_any_torque(world):
    writes = spy(world)
    reading, _ = connect(world).attach()
    for servo in world.wire.servos:
        addresses = [address for id_, address, _ in writes if id_ == servo[reg.ID]]
        assert addresses.index(reg.GOAL.address) < addresses.index(reg.TORQUE_ENABLE.address)
        assert servo[reg.GOAL] == servo[reg.POSITION]
    world.advance_to(1)
    assert connect(world).read().pose == pytest.approx(reading.pose, abs=1)


def test_attaching_to_a_raised_arm_never_releases_it(world):
    bus = connect(world)
    bus.attach()
    bus.write(RAISED)
    world.advance_to(2)
    writes = spy(world)
    reading, goal = connect(world).attach()
    assert reg.TORQUE_ENABLE.address not in [address for _, address, _ in writes]
    assert goal == pytest.approx(RAISED, abs=0.2)  # the sagging position would let it sink
    assert np.abs(goal - reading.pose).max() > 0.8


def test_attaching_keeps_a_grip(world):
    connect(world).attach()
    gripper = world.wire.servos[5]
    gripper[reg.GOAL], gripper[reg.LOAD] = gripper[reg.POSITION] - 59, -250
    reading, goal = connect(world).attach()
    assert reading.pose[5] - goal[5] == pytest.approx(4, abs=0.1)


def test_lerobots_gains_and_gripper_protection_are_set_with_the_flash_locked(world):
    for servo in world.wire.servos:
        servo[reg.LOCK] = 0
    writes = spy(world)
    connect(world).attach()
    assert next(w for w in writes if w[0] == 1) == (1, reg.LOCK.address, b"\x01")
    assert [servo[reg.P_GAIN] for servo in world.wire.servos] == [16] * 6
    assert [servo[reg.OVERLOAD_THRESHOLD] for servo in world.wire.servos] == [80] * 5 + [25]
    assert world.wire.servos[5][reg.TORQUE_LIMIT] == 500


def test_another_arms_calibration_is_refused_before_anything_is_written(world):
    writes = spy(world)
    with pytest.raises(RobotdError, match="not this arm's: shoulder_pan"):
        ServoBus(DirectLine(world.wire), World(Variation.draw(1)).calibration).attach()
    assert writes == []


def test_a_limp_joint_outside_its_range_is_not_powered(world):
    world.servos[0][reg.POSITION] = world.servos[0][reg.MIN_POSITION] - 340
    writes = spy(world)
    with pytest.raises(RobotdError, match=r"shoulder_pan stands at .* would leap"):
        connect(world).attach()
    assert writes == []


def test_a_silent_servo_is_named(world):
    del world.wire.servos[2]
    bus = connect(world)
    for told in (", nor do 3 others", ". Check"):  # the second time it is asked last
        with pytest.raises(BusError, match=rf"elbow_flex \(servo 3\) does not answer{told}"):
            bus.read()


@given(st.binary(max_size=400))
def test_noise_on_the_line_is_an_error_never_a_reading(noise):
    class Noisy:
        def feed(self, _):
            return noise

    with pytest.raises(BusError):
        ServoBus(DirectLine(Noisy()), CALIBRATION).read()


def test_the_port_is_exclusive(tmp_path):
    with rig(tmp_path, table=False) as twin:
        first = SerialLine(twin.config.arm.port)
        with pytest.raises(RobotdError, match="no other program"):
            SerialLine(twin.config.arm.port)
        first.close()


def test_a_program_that_had_the_port_first_is_named(tmp_path):
    with rig(tmp_path, table=False) as twin:
        port = os.open(twin.config.arm.port, os.O_RDWR | os.O_NOCTTY)
        with subprocess.Popen(["sleep", "60"], stdin=port) as other:
            with pytest.raises(RobotdError, match=rf"in use by sleep \(process {other.pid}"):
                SerialLine(twin.config.arm.port)
            other.kill()
        os.close(port)


@pytest.mark.parametrize("units", ["degrees", "range"])
def test_lerobots_follower_drives_the_twin_and_reads_what_robotd_reads(tmp_path, units):
    from lerobot.robots.so_follower import SO101Follower, SO101FollowerConfig

    with rig(tmp_path, table=False) as twin:
        port, calibration = twin.config.arm.port, twin.world.calibration
        follower = SO101Follower(
            SO101FollowerConfig(
                port=port,
                id="follower",
                calibration_dir=tmp_path / "calibration/twin",
                use_degrees=units == "degrees",
                disable_torque_on_disconnect=False,
            )
        )
        follower.connect(calibrate=False)
        assert follower.is_calibrated
        target = np.array([25.0, -30.0, 15.0, 40.0, -20.0, 45.0])
        follower.send_action(dict(zip(follower.action_features, target, strict=True)))

        def observed():
            return np.array(list(follower.get_observation().values()))

        eventually(lambda: np.abs(observed() - target).max() < 3, "the twin follows")
        twin.world.advance_to = lambda _: None  # so that both read the same instant
        eventually(lambda: (observed() == observed()).all())
        theirs = observed()
        follower.disconnect()
        bus = ServoBus(SerialLine(port), calibration)
        ours = calibration.to_units(bus.read(budget_s=5).pose, units)
        bus.close()
    assert ours == pytest.approx(theirs, abs=1e-9)
