"""Stops and faults in mid-run, in lockstep."""

import numpy as np
import pytest

from benchmarks.rescue import Bench
from robotd.arm import registers as reg
from robotd.control.session import Session
from robotd.protocol.injections import Injection
from robotd.protocol.sessions import PolicySpec, Progress, RunResult, SessionSpec
from robotd.vision.tube import TubePose
from tests.conftest import RAISED


@pytest.fixture
def bench(stack):
    """One second into its first run."""
    bench = Bench(1, stack)
    bench.session = bench.start(attended=True)
    bench.until(lambda: bench.supervisor.phase == "policy")
    wait(bench, 1)
    return bench


def wait(bench, seconds):
    return [bench.tick() for _ in range(round(30 * seconds))]


def inject(bench, kind, target="", seconds=1):
    bench.world.faults.inject(Injection(kind=kind, target=target, seconds=seconds))


def outcomes(bench):
    return [result.outcome for result in bench.session.results]


def test_stop_holds_from_the_next_tick_and_the_run_is_repeated_after_resume(bench):
    last = bench.log.frames[-1].action
    bench.supervisor.fire("stop")
    assert all(frame.action == last and frame.driver == "system" for frame in wait(bench, 6))
    bench.supervisor.fire("resume")
    bench.until(lambda: not bench.session.active)
    assert outcomes(bench) == ["aborted", "success"]


def test_one_lost_reply_is_flagged_and_the_run_goes_on(bench):
    gripper = bench.world.wire.servos.pop()
    assert "bus_miss" in bench.tick().flags
    bench.world.wire.servos.append(gripper)
    assert bench.tick().phase == "policy"


def test_a_silent_bus_is_a_fault_not_a_stall_and_passes_by_itself(bench):
    inject(bench, "silence", seconds=30)
    assert "not_sent" in wait(bench, 29.5)[-1].flags
    assert not bench.supervisor.needs_resume
    assert wait(bench, 5)[-1].phase == "fault"  # whoever mended it has time to step back
    bench.until(lambda: not bench.session.active)
    assert outcomes(bench) == ["fault", "success"]
    assert "does not answer" in bench.session.results[0].reason


def test_a_lasting_fault_ends_in_a_hold_with_its_reason(bench):
    inject(bench, "dead", "elbow_flex", 50)
    frames = wait(bench, 60)
    assert (frames[-1].phase, bench.supervisor.needs_resume) == ("fault", True)
    assert bench.supervisor.message.startswith("elbow_flex (servo 3) does not answer.")
    assert frames[-1].state == pytest.approx(frames[5].action, abs=2.5)


def test_a_fault_that_keeps_coming_back_ends_the_session(bench):
    for _ in range(10):
        inject(bench, "silence", seconds=0.2)
        wait(bench, 1.5)
    assert "10 faults with no run between them" in bench.session.error


def test_a_computer_that_freezes_is_no_stall_of_the_policy(bench):
    assert bench.controller.tick(bench.log.frames[-1].t + 5).phase == "fault"
    assert outcomes(bench) == ["fault"]


def test_another_arm_on_the_same_port_gets_no_goal(bench):
    inject(bench, "silence")
    wait(bench, 0.5)
    bench.world.servos[0][reg.HOMING_OFFSET] += 7
    assert all("not_sent" in frame.flags for frame in wait(bench, 3))
    assert "not this arm's" in bench.supervisor.message


def test_a_garbled_position_with_a_right_checksum_is_not_believed(bench):
    bench.station.next_tick(lambda _: None)
    bench.world.servos[1][reg.POSITION] += 1000
    frame = bench.controller.tick(bench.log.frames[-1].t + 1 / 30)
    assert (frame.state, "bus_miss" in frame.flags) == (bench.log.frames[-2].state, True)
    assert bench.tick().phase == "policy"


def test_a_limp_arm_is_not_yanked_back_to_its_old_goal(bench):
    for servo in bench.world.wire.servos:
        servo[reg.TORQUE_ENABLE] = 0
    wait(bench, 8)
    assert not any(servo[reg.TORQUE_ENABLE] for servo in bench.world.wire.servos)
    assert (bench.supervisor.phase, outcomes(bench)) == ("fault", ["fault"])
    fallen = bench.controller.arm.reading.pose
    bench.controller.arm.reattach()
    assert bench.tick().action == pytest.approx(fallen, abs=0.3)


def test_a_frozen_camera_is_a_fault_before_the_policy_acts_on_it_for_long(bench):
    bench.station.cameras["wrist"].expose = lambda _: None
    assert sum(frame.driver == "policy" for frame in wait(bench, 2)) <= 10
    assert "Camera wrist" in bench.supervisor.message


def test_an_overheated_servo_is_named_and_the_fault_outlasts_the_heat(bench):
    inject(bench, "heat", "shoulder_lift", 3)
    frames = wait(bench, 6)
    assert frames[-1].phase == "fault"
    assert "shoulder_lift is overheated" in bench.supervisor.message
    assert np.ptp([frame.state[1] for frame in frames[88:]]) < 6.5  # no leap back as it cools


def test_a_servo_that_restarted_between_two_reads_is_noticed(bench):
    bench.world.servos[2][reg.ACCELERATION] = 0
    assert bench.tick().phase == "fault"
    assert bench.supervisor.needs_resume
    assert "elbow_flex" in bench.supervisor.message


def test_a_blocked_joint_stops_pushing_even_while_stopped(bench):
    bench.world.model.joint("shoulder_pan").damping = 1e4
    bench.supervisor.fire("stop")
    bench.controller.arm.limiter.restart(bench.controller.arm.reading.pose + 14 * np.eye(6)[0])
    frames = wait(bench, 3)
    assert abs(frames[10].load[0]) > 0.6
    assert abs(frames[-1].load[0]) < 0.16


def test_an_overload_bit_that_stays_set_does_not_let_the_arm_sink(bench):
    inject(bench, "overload", "elbow_flex", 9)
    frames = wait(bench, 4)
    assert "elbow_flex is overloaded" in bench.supervisor.message
    assert frames[-1].state == pytest.approx(frames[20].state, abs=0.3)


def test_a_tube_outside_the_area_is_no_run_and_cancelling_then_moves_nothing(stack):
    bench = Bench(1, stack)
    bench.world.place_tube(TubePose(0.31, 0, 1.5))
    session = bench.start()
    bench.until(lambda: bench.supervisor.phase == "operator")
    assert "outside the test area" in bench.supervisor.message
    bench.supervisor.cancel("Ctrl-C")
    bench.tick()
    bench.supervisor.quit(park=True)
    assert (bench.tick().phase, bench.controller.arm.released, session.results) == (
        "off",
        False,
        [],
    )


def test_the_grippers_overload_bit_is_no_fault(bench):
    bench.controller.settings = bench.controller.settings.changed({"grip.squeeze": 8})
    bench.until(lambda: not bench.session.active)
    assert any("grip_overload" in frame.flags for frame in bench.log.frames)
    assert (outcomes(bench), bench.session.results[0].finished_by) == (["empty_grip"], "expert")


def test_quitting_with_the_tube_up_lays_it_down_and_parks(bench):
    bench.until(lambda: bench.world.tube_height_m() > 0.05)
    bench.supervisor.quit(park=True)
    bench.until(lambda: bench.supervisor.phase == "off")
    assert all(truth.touching or truth.height_m < 0.005 for truth in bench.truth)
    assert bench.log.frames[-1].state == pytest.approx(bench.station.rig.park, abs=3)
    assert (bench.controller.arm.released, outcomes(bench)) == (True, ["empty_grip"])
    assert bench.session.results[0].interrupted


def test_each_round_runs_every_policy_once_in_a_seeded_order():
    def order(seed, done=()):
        policies = [PolicySpec(name=name) for name in "abc"]
        spec = SessionSpec(name="s", policies=policies, runs=6, seed=seed)
        session = Session(
            spec, RAISED, Progress(record={name: "0" * done.count(name) for name in "abc"})
        )
        names = []
        while not session.complete:
            names.append(session.next_policy().name)
            session.add(RunResult.model_construct(policy=names[-1], outcome="stall"))
        return names

    assert all(sorted(each) == list("abc") for each in np.reshape(order(1), (6, 3)))
    assert order(1) == order(1) != order(2)
    assert order(1, done=order(1)[:7]) == order(1)[7:]
