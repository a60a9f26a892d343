"""The commands, through the real processes."""

import json
import os
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
import zmq
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

from benchmarks.live import add_policy, rig
from robotd.arm import registers as reg
from robotd.bench import untrained
from robotd.client import Client
from robotd.protocol.commands import Command
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.sockets import open_socket
from robotd.recording.reader import read_events, read_frames, read_header
from robotd.vision.pictures import decode
from tests.conftest import ROBOTD, SMALL, eventually, robotd


def start(stack, folder, *arguments, stdin=subprocess.DEVNULL):
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([*ROBOTD, *arguments], cwd=folder, text=True, **pipes)
    stack.enter_context(process)
    stack.callback(process.kill)
    eventually(Client(folder).running, "the daemon starts")
    return process


def reaches(folder, phase):
    eventually(lambda: Client(folder).send(Command(op="status")).phase == phase, phase)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, robotd(folder, "demo", "--fast", "--runs", 2, "--seed", 1, "--session", "a")


def test_the_demo_ends_with_results_and_where_they_are(demo):
    assert all(part in demo[1] for part in ("practice (scripted)", "twin", "sessions/a/"))
    runs = json.loads(robotd(demo[0], "report", "a", "--json"))["runs"]
    assert [run["run"] for run in runs] == [1, 2]
    assert {"policy", "outcome", "finished_by", "seconds", "hover_s", "score"} <= set(runs[0])


def test_the_same_seed_gives_the_same_frames(demo):
    robotd(demo[0], "demo", "--fast", "--runs", 2, "--seed", 1, "--session", "b")
    a, b = (list(read_frames(demo[0] / f"sessions/{name}/run-002.mcap")) for name in "ab")
    assert a == b


def test_a_run_holds_every_frame_with_its_driver_and_both_pictures(demo):
    frames = list(read_frames(path := demo[0] / "sessions/a/run-001.mcap"))
    assert set(np.diff([frame.seq for frame in frames])) == {1}
    assert list(dict.fromkeys(frame.driver for frame in frames)) == ["policy", "expert", "system"]
    assert {"verdict", "try", "contact", "result"} <= {event.kind for event in read_events(path)}
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        header = json.loads(next(reader.iter_messages(["/run"]))[2].data)
        for camera in ("top", "wrist"):
            images = list(reader.iter_decoded_messages([f"/camera/{camera}"]))
            assert (len(images), images[0].schema.name) == (len(frames), "foxglove.CompressedImage")
            assert decode(images[-1].decoded_message.data).shape == (480, 640, 3)
    assert header["settings"]["grip"]["squeeze"] == 4
    assert header["calibration"]["gripper"]["id"] == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("demo --session a", "already holds runs"),
        ("eval", "Name the policies"),
        ("inject dead elbow", "takes one of shoulder_pan"),
        ("demo --session ../x", "use letters"),
        ("demo --runs 0", "the least allowed is 1"),
        ("report c", "Sessions here: a"),
        ("status", "No daemon runs"),
        ("eval practice", "names no arm"),
        ("eval practice practice", "twice"),
        ("get grip.sqeeze", "Valid: grip.squeeze"),
    ],
)
def test_mistakes_get_a_cause_and_a_remedy(demo, arguments, message):
    assert message in robotd(demo[0], *arguments.split(), fails=True)


def test_operating_a_daemon_on_the_twin(tmp_path, stack):
    daemon = start(stack, tmp_path, "run", "--twin", "--seed=1")
    assert "already runs" in robotd(tmp_path, "run", "--twin", fails=True)
    robotd(tmp_path, "set", "grip.squeeze=4.5", "grip.aim=0.1")
    assert "most allowed is 15" in robotd(
        tmp_path, "set", "grip.aim=0", "grip.squeeze=40", fails=True
    )
    assert robotd(tmp_path, "get", "grip.aim") == "0.1\n"

    with open_socket(zmq.REQ) as socket:
        socket.connect(Endpoints.of(tmp_path).address("commands"))
        socket.send(b"\xff{")
        assert "Not a command" in socket.recv_json()["error"]

    session = start(stack, tmp_path, "eval", "practice", "--runs=1", "--session=s", "--json")
    reaches(tmp_path, "policy")
    robotd(tmp_path, "stop")
    watch = start(stack, tmp_path, "watch", "--json")
    frames = [json.loads(watch.stdout.readline()) for _ in range(10)]
    assert {(frame["phase"], tuple(frame["action"])) for frame in frames} == {
        ("stopped", tuple(frames[0]["action"]))
    }
    assert json.loads(robotd(tmp_path, "status", "--json"))["phase"] == "stopped"
    robotd(tmp_path, "resume")
    runs = json.loads(session.communicate(timeout=200)[0])["runs"]
    assert (runs[0]["outcome"], session.returncode) == ("aborted", 0)
    assert runs[-1]["finished_by"]

    daemon.send_signal(signal.SIGTERM)
    assert "parked and its torque is off" in daemon.communicate(timeout=100)[0]


def test_a_checkpoint_on_an_unmeasured_arm(tmp_path):
    """The daemon gets only a port, two cameras and LeRobot's calibration file."""
    untrained.write("act", tmp_path / "act", size=(48, 64), **SMALL)
    add_policy(tmp_path, "good", "act")
    add_policy(tmp_path, "bad", "act", more='[cameras]\ntop = "front"')
    with rig(tmp_path, table=False) as twin:
        servos, goals = twin.world.wire.servos, set()
        twin.world.wire.on_goals.append(lambda: goals.add(tuple(s[reg.GOAL] for s in servos[:5])))
        assert "camera named front" in robotd(tmp_path, "eval", "bad", "--no-rescue", fails=True)
        assert len(goals) == 1
        assert "--no-rescue" in robotd(tmp_path, "eval", "good", fails=True)
        options = "--runs=2", "--timeout=2", "--no-rescue", "--json"
        report = json.loads(robotd(tmp_path, "eval", "good", *options))
        assert report["policies"][0]["outcomes"]["timeout"] == 2
        assert len(goals) > 50
        assert all(servo[reg.TORQUE_ENABLE] for servo in servos)  # it knows no place to let go


def test_at_a_terminal_an_arm_without_rescue_takes_a_mark_and_waits_for_enter(tmp_path, stack):
    keyboard, terminal = os.openpty()
    with rig(tmp_path, seed=1):
        options = "--runs=2", "--timeout=1", "--no-rescue", "--json"
        session = start(stack, tmp_path, "eval", "practice", *options, stdin=terminal)
        assert any("press Enter" in line for line in session.stderr)
        assert Client(tmp_path).send(Command(op="status")).phase == "operator"
        os.write(keyboard, b"s")
        assert any("Marked run" in line for line in session.stderr)
        os.write(keyboard, b"\n")
        summary = json.loads(session.communicate(timeout=100)[0])["policies"][0]
        assert (summary["runs"], summary["successes"]) == (2, 1)
        assert termios.tcgetattr(terminal)[3] & termios.ECHO


def test_a_table_calibration_from_another_arm_is_refused(tmp_path):
    with rig(tmp_path, seed=1) as twin:
        table = json.loads((path := Path(twin.config.arm.table)).read_text())
        table["servos"]["elbow_flex"]["homing_offset"] += 1
        path.write_text(json.dumps(table))
        assert "another servo calibration" in robotd(tmp_path, "run", fails=True)


def test_ctrl_c_keeps_the_run_and_parks(tmp_path, stack):
    with rig(tmp_path, seed=1) as twin:
        session = start(stack, tmp_path, "eval", "practice", "--session=s")
        assert "drives a real arm" in robotd(tmp_path, "demo", fails=True)
        reaches(tmp_path, "policy")
        session.send_signal(signal.SIGINT)
        assert "aborted" in session.communicate(timeout=100)[0]
        assert session.returncode == 1
        assert not any(servo[reg.TORQUE_ENABLE] for servo in twin.world.wire.servos)


def test_the_control_process_imports_neither_torch_nor_the_twin():
    code = "import sys, robotd.daemon.main; print({'torch', 'mujoco'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_checkpoint_runs_in_lockstep_on_the_workspaces_own_twin(demo, tmp_path, act):
    add_policy(tmp_path, "learned", act)
    (tmp_path / "robotd.toml").write_text("[twin]\nseed = 1\n")
    options = "--fast", "--runs=1", "--timeout=2", "--seed=7", "--session=s", "--json"
    (run,) = json.loads(robotd(tmp_path, "eval", "learned", *options))["runs"]
    assert (run["outcome"], run["finished_by"], run["waited_s"]) == ("timeout", "expert", 0.033)
    ours, demos = (
        read_header(path / "run-001.mcap")
        for path in (tmp_path / "sessions/s", demo[0] / "sessions/a")
    )
    assert (ours.session.seed, ours.table) == (7, demos.table)
