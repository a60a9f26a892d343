from contextlib import closing
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from benchmarks.rescue import Bench
from robotd.arm import registers as reg
from robotd.arm.bus import ServoBus
from robotd.arm.registers import Alarm
from robotd.twin.cameras import Renderer
from robotd.twin.faults import Faults
from robotd.twin.servo import Servo
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine, Wire
from robotd.twin.world import World
from tests.conftest import CALIBRATION, RAISED


def test_its_servos_lag_and_sag_as_real_recordings_do():
    world = World(Variation.draw(0))
    bus = ServoBus(DirectLine(world.wire), world.calibration)
    bus.attach()
    sway = 15 * np.sin(np.arange(240) / 12)[:, None]
    actions, states = RAISED + np.vstack([np.zeros((60, 1)), sway, np.zeros((60, 1))]), []
    for tick, action in enumerate(actions, start=1):
        states.append(bus.read().pose)
        bus.write(action)
        world.advance_to(tick / 30)
    asked, done = np.diff(actions, axis=0)[60:280], np.diff(states, axis=0)
    lags = np.argmin([((asked - done[60 + k : 280 + k]) ** 2).sum(0) for k in range(9)], axis=0)
    assert set(lags) <= {2, 3, 4}
    assert 0.8 < np.abs(states[-1] - RAISED).max() < 2.8


def test_a_strained_servo_trips_after_two_seconds_and_recovers_when_relieved():
    servo = Servo(CALIBRATION.servos[0])
    servo.write(reg.GOAL.address, reg.GOAL.encode(2400))
    duties = [servo.drive(2000, 0, 0.1) for _ in range(25)]
    assert (duties[18], duties[22], servo[reg.STATUS]) == (1, 0.2, Alarm.OVERLOAD)
    servo.drive(2395, 0, 0.1)
    assert servo[reg.STATUS] == 0


def test_the_wire_finds_a_packet_in_noise_and_in_pieces():
    wire = Wire([Servo(CALIBRATION.servos[0])], Faults())
    ping = bytes.fromhex("ffff010201fb")
    replies = b"".join(
        wire.feed(bytes([byte])) for byte in b"\x00\xff\x07" + ping[:-1] + b"\0" + ping
    )
    assert replies == bytes.fromhex("ffff010200fc")


def test_the_tube_is_held_by_friction_alone(stack):
    bench = Bench(1, stack)
    bench.start()
    bench.until(lambda: bench.world.tube_height_m() > 0.05)
    bench.supervisor.fire("stop")
    for _ in range(30 * 10):
        bench.tick()
    assert bench.world.tube_height_m() > 0.05
    bench.world.model.geom_friction[:] = 0.01
    for _ in range(30):
        bench.tick()
    assert bench.world.tube_height_m() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("shadows", [False, True])
def test_the_pictures_are_those_of_mujocos_own_renderer(shadows):
    world = World(replace(Variation.draw(1), noise=0.0, shadows=shadows))
    with closing(Renderer(world)) as ours, mujoco.Renderer(world.model, 480, 640) as plain:
        for camera, pan_deg in (("top", 0), ("wrist", 0), ("top", 40)):
            world.pose_by_hand([pan_deg, -20, 20, 70, 0, 20])
            world.model.camera("top").pos[1] += pan_deg / 1000
            mujoco.mj_forward(world.model, world.data)
            plain.update_scene(world.data, camera)
            unlike = ours.render(camera, world.data.qpos, 0) != plain.render()[..., ::-1]
            assert unlike.any(axis=2).sum() < 30
