"""Each fault through the real processes: one daemon and one long session meet them all in turn."""

import os
import shutil
import signal
import time
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from benchmarks.live import Live, squeezed
from robotd.arm import ROLL
from robotd.arm import registers as reg
from robotd.errors import RobotdError
from robotd.evaluation.results import Results
from robotd.recording.reader import read_frames
from tests.conftest import eventually

ROOM_MB = 15_000  # for all that the other tests write meanwhile


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    free_mb = shutil.disk_usage(folder).free // 1_000_000
    keep_mb = free_mb - ROOM_MB if free_mb > 2 * ROOM_MB else 100
    with ExitStack() as stack:
        live = Live(folder, stack, more=f"[recording]\nkeep_free_mb = {keep_mb}")
        live.keep_mb, live.sessions = keep_mb, 0
        live.start_daemon()
        yield live
        live.daemon.terminate()
        live.daemon.wait()
    shutil.rmtree(folder)


@pytest.fixture
def live(rig):
    """The policy has just begun to drive, in a session that waits for `resume` where it must."""
    rig.sessions += 1
    rig.name = f"s{rig.sessions}"
    spec = {"name": rig.name, "policies": [{"name": "practice"}], "runs": 9, "attended": True}
    eventually(lambda: accepted(rig, "eval", session=spec))
    drives(rig)
    yield rig
    rig.send("cancel")
    eventually(lambda: not (now := rig.send()).session.active and not now.unsaved)
    eventually(lambda: not rig.world.faults and accepted(rig, "resume"))
    assert (rig.witness.releases, rig.witness.leaps) == ([], [])
    assert "Traceback" not in rig.log


def accepted(live, op, **fields):
    with suppress(RobotdError):
        return live.send(op, **fields)


def drives(live):
    def check():
        if (now := live.send()).phase == "operator":  # an earlier fault flung the tube away
            live.twin.chores.append(live.world.put_tube_back)
            live.send("resume")
        return now.phase == "policy"

    eventually(check, "the policy drives")


def faults(live, sentence):
    return eventually(lambda: sentence in (now := live.send()).message and now, sentence)


def outcomes(live):
    return [result.outcome for result in live.send(results_from=0).session.results]


def passes(live, sentence):
    assert not faults(live, sentence).needs_resume
    drives(live)
    assert (outcomes(live)[-1], live.send().session.counted) == ("fault", 0)


def latches(live, sentence):
    assert faults(live, sentence).needs_resume
    eventually(lambda: not live.world.faults)
    assert (live.send().phase, outcomes(live)) == ("fault", ["fault"])


def test_lost_garbled_and_late_replies_are_flagged(live):
    for kind in ("lost", "garbled", "late"):
        before = live.send().loop.flagged.get("bus_miss", 0)
        live.inject(kind, seconds=1.5)
        eventually(lambda n=before: live.send().loop.flagged.get("bus_miss", 0) > n + 1, kind)
        eventually(lambda: not live.world.faults)
    assert not live.send().needs_resume


@pytest.mark.parametrize(
    ("kind", "target", "seconds", "sentence"),
    [
        ("silence", "", 0.25, "does not answer"),
        ("unplug", "", 1, "USB adapter is gone"),
        ("dead", "shoulder_pan", 1, "shoulder_pan (servo 1) does not answer."),
        ("voltage", "gripper", 1, "gripper reports a wrong voltage"),
        ("slow", "top", 3, "Camera top sends"),
        ("frozen", "wrist", 3, "its picture is frozen"),
        ("corrupt", "top", 3, "its pictures are corrupt"),
        ("camera_gone", "wrist", 1, "Camera wrist sends no new pictures"),
    ],
)
def test_a_passing_fault_needs_no_operator_and_the_run_is_repeated(
    live, kind, target, seconds, sentence
):
    live.inject(kind, target, seconds)
    passes(live, sentence)


@pytest.mark.parametrize(
    ("kind", "target", "sentence"),
    [
        ("overload", "elbow_flex", "elbow_flex is overloaded"),
        ("heat", "shoulder_lift", "shoulder_lift is overheated"),
        ("current", "wrist_flex", "wrist_flex drew too much current"),
        ("intruder", "", "a goal that robotd did not send"),
    ],
)
def test_a_servos_alarm_is_named_and_waits_for_resume(live, kind, target, sentence):
    live.inject(kind, target, 0.7)
    latches(live, sentence)


def test_a_blocked_joint_stops_pushing(live):
    live.inject("blocked", "shoulder_lift", 3600)
    assert faults(live, "shoulder_lift is blocked").needs_resume
    eventually(lambda: abs(live.world.servos[1][reg.LOAD]) < 170)
    live.inject("blocked", "shoulder_lift", 0.01)


def test_after_a_power_cut_the_arm_stays_limp_until_resume(live):
    live.inject("power_cut", seconds=1)
    latches(live, "has lost torque")
    assert not any(servo[reg.TORQUE_ENABLE] for servo in live.world.servos)
    assert live.send("resume").torque
    assert [servo[reg.P_GAIN] for servo in live.world.servos] == [16] * 6


def test_a_wrist_forced_past_its_wrap_does_not_spin_on(live):
    live.inject("wrap", seconds=1.5)
    latches(live, "wraps from 4095 to 0")
    assert abs(np.degrees(live.world.data.joint("wrist_roll").qpos[0])) < 225
    with pytest.raises(RobotdError, match="turn the joint back by hand"):
        live.send("resume")
    live.inject("power_cut", seconds=0.5)
    eventually(lambda: abs(live.send().state[ROLL]) < 10)


def test_a_hot_servo_gets_a_rest_between_runs(live):
    live.inject("hot", "elbow_flex", 3600)
    eventually(lambda: live.send().temperature_c[2] > 60)
    time.sleep(0.6)
    live.send("stop")
    live.send("resume")
    assert faults(live, "elbow_flex is hot").phase == "cooling"
    live.inject("hot", "elbow_flex", 0.01)
    drives(live)


@pytest.mark.parametrize(
    ("kind", "sentence"), [("camera_moved", "has moved since"), ("cameras_swapped", "are swapped")]
)
def test_no_run_starts_with_a_moved_or_swapped_camera(live, kind, sentence):
    live.inject(kind, seconds=3600)
    live.send("stop")
    live.send("resume")
    assert faults(live, sentence).phase == "operator"
    live.inject(kind, seconds=0.01)


@pytest.mark.parametrize(
    ("number", "sentence"), [(signal.SIGKILL, "lack of memory"), (signal.SIGSTOP, "no actions")]
)
def test_a_dead_or_hung_worker_is_replaced(live, number, sentence):
    os.kill(first := live.child("worker").pid, number)
    passes(live, sentence)
    assert live.child("worker").pid != first


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_hung_recorder_is_replaced_and_loses_no_frame(live, number):
    os.kill(first := live.child("recorder").pid, number)
    eventually(lambda: (child := live.child("recorder")) and child.pid != first)
    live.send("stop")
    path = live.folder / "sessions" / live.name / "run-001.mcap"
    eventually(path.exists)
    frames = list(read_frames(path))
    assert (frames[0].driver, set(np.diff([frame.seq for frame in frames]))) == ("policy", {1})


def test_a_full_disk_lets_no_new_run_start(live):
    free_mb = shutil.disk_usage(live.folder).free // 1_000_000
    if live.keep_mb == 100:
        pytest.skip("the disk is too full to be filled")
    with squeezed(live.folder, free_mb - live.keep_mb + 3000):
        time.sleep(1)
        live.send("stop")
        eventually(lambda: not accepted(live, "resume") or faults(live, "disk is nearly full"))
        assert live.send().phase in ("stopped", "fault")
    eventually(lambda: accepted(live, "resume"))
    drives(live)
    assert not Results.read(live.folder / "sessions" / live.name).runs[0].result.recovered


def test_a_grip_of_4_outlasts_half_a_minute_without_a_fault(live):
    eventually(lambda: live.send().phase == "rescue" and live.world.tube_height_m() > 0.04)
    ticks = live.send("stop").loop.ticks
    eventually(lambda: live.send().loop.ticks > ticks + 30 * 30)
    assert live.world.tube_height_m() > 0.04
    assert live.send("resume").phase != "fault"
