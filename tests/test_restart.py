"""The daemon's own end and next start, through the real processes."""

import json
import os
import signal
import socket
import subprocess

import pytest

from benchmarks.live import Live
from robotd.arm import registers as reg
from robotd.recording.reader import read_frames, read_result
from tests.conftest import eventually, robotd


@pytest.fixture
def live(tmp_path, stack):
    return Live(tmp_path, stack)


def holds_the_tube_up(live):
    eventually(lambda: live.world.tube_height_m() > 0.05, "the tube is lifted")


def test_after_a_power_loss_the_arm_stays_up_and_the_session_continues(live):
    live.start_daemon()
    session = live.start("eval", "practice", "--runs=2", "--seed=1", "--session=s")
    eventually(lambda: (now := live.send().session) and now.run == 2)
    start = live.send().loop.ticks
    last = eventually(lambda: (ticks := live.send().loop.ticks) > start + 60 and ticks)
    live.cut_the_hosts_power()
    assert session.wait() == 1
    runs = json.loads(robotd(live.folder, "report", "s", "--json"))["runs"]
    assert [(run["recovered"], run["outcome"] == "aborted") for run in runs] == [
        (False, False),
        (True, True),
    ]
    assert list(read_frames(live.folder / "sessions/s/run-002.mcap"))[-1].seq > last - 60

    pose = live.witness.pose()
    live.start_daemon()
    eventually(lambda: live.send().loop.ticks > 30)
    assert live.witness.pose() == pytest.approx(pose, abs=0.5)
    assert "other runs" in robotd(live.folder, "eval", "--session=s", "--runs=5", fails=True)
    assert "real arm" in robotd(live.folder, "eval", "--session=s", "--twin", fails=True)
    report = json.loads(robotd(live.folder, "eval", "--session=s", "--json"))
    assert (report["runs"][:2], report["runs"][2]["run"]) == (runs, 3)
    assert report["policies"][0]["runs"] == 2
    assert "is complete" in robotd(live.folder, "eval", "--session=s", fails=True)
    assert (live.witness.releases, live.witness.leaps) == ([], [])


def test_a_restart_keeps_the_grip_and_sigterm_sets_it_down_before_releasing(live):
    live.start_daemon()
    live.start("eval", "practice", "--runs=1", "--seed=1", "--session=s")
    holds_the_tube_up(live)
    live.daemon.kill()
    path = live.folder / "sessions/s/run-001.mcap"
    eventually(path.exists, "the orphaned recorder closes the run")
    assert read_result(path).recovered
    live.start_daemon()
    eventually(lambda: live.send().loop.ticks > 30)
    assert live.world.tube_height_m() > 0.04
    dropped = []
    live.world.wire.on_goals.append(
        lambda: dropped.append(
            not live.world.touching_tube() and live.world.tube_height_m() > 0.012
        )
    )
    live.daemon.send_signal(signal.SIGTERM)
    assert live.daemon.wait() == 0
    park = json.loads((live.folder / "calibration/twin/table.json").read_text())["park"]
    assert live.witness.releases[0] == pytest.approx(park, abs=4)
    assert not any(dropped)
    assert live.world.tube_height_m() < 0.01


def test_a_stop_outlasts_a_restart(live):
    live.start_daemon()
    ticks = live.send("stop").loop.ticks
    eventually(lambda: live.send().loop.ticks > ticks + 1)
    live.cut_the_hosts_power()
    live.start_daemon()
    assert "robotd resume" in robotd(live.folder, "home", fails=True)
    live.daemon.terminate()
    assert (live.daemon.wait(), live.witness.releases) == (0, [])


def test_home_and_park_work_with_and_without_a_daemon(live):
    assert "torque on" in robotd(live.folder, "home")
    live.start_daemon()
    assert "torque off" in robotd(live.folder, "park")
    assert not any(servo[reg.TORQUE_ENABLE] for servo in live.world.servos)
    assert live.send().phase == "idle"
    assert "torque on" in robotd(live.folder, "home")
    assert (len(live.witness.releases), live.witness.leaps) == (6, [])


def test_systemd_hears_ready_then_the_watchdog_then_stopping(live):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0robotd-test-{os.getpid()}")
        manager.settimeout(60)
        notify = {"NOTIFY_SOCKET": f"@robotd-test-{os.getpid()}", "WATCHDOG_USEC": "400000"}
        live.start_daemon(env=os.environ | notify)
        assert manager.recv(4096).decode().split("\n") == ["READY=1", "WATCHDOG=1", "STATUS=idle."]
        assert live.witness.goals > 0
        assert [manager.recv(4096) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        live.daemon.terminate()
        assert any(b"STOPPING=1" in manager.recv(4096) for _ in range(500))
        assert live.daemon.wait() == 0


@pytest.mark.parametrize("unit", ["robotd.service", "robotd-twin.service"])
def test_the_units_pass_systemds_own_check(pytestconfig, unit):
    try:
        command = ["systemd-analyze", "verify", pytestconfig.rootpath / "systemd" / unit]
        done = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        pytest.skip("no systemd here")
    assert (done.returncode, unit in done.stderr) == (0, False), done.stderr
