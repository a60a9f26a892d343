"""The client, the wire format and the leader arm, on one running daemon."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import zmq

from benchmarks.live import Live, leader_on_a_port
from robotd.client import Client, RobotdError
from robotd.protocol.schemas import schemas
from robotd.recording.reader import read_events, read_frames, read_result
from tests.conftest import CALIBRATION, RAISED, eventually, robotd

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("client")
        hand, toml = stack.enter_context(leader_on_a_port(folder, CALIBRATION))
        hand.move_to(RAISED)
        live = Live(folder, stack, more=toml)
        live.hand, live.findings = hand, robotd(folder, "doctor", fails=None)
        live.start_daemon()
        next(sample for sample in live.client.frames() if len(sample.jpegs) == 2)
        yield live


def test_the_schemas_in_the_docs_are_current():
    assert {path.name: path.read_text() for path in DOCS.glob("schemas/*")} == schemas()


@pytest.mark.parametrize("block", [1, 3])
def test_the_examples_in_the_docs_get_a_frame_with_both_pictures(live, block):
    code = (DOCS / "client.md").read_text().split("```")[block].removeprefix("python")
    code += "import sys; assert not {'torch', 'numpy'} & set(sys.modules)"
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=live.folder, env=os.environ | path, text=True, timeout=60
    )
    assert all(part in printed for part in ("system", "'top'", "'wrist'"))


def test_real_messages_fit_their_schemas(live):
    def fits(name, message):
        return jsonschema.Draft202012Validator(json.loads(schemas()[f"{name}.json"])).is_valid(
            message
        )

    client, command = live.client, {"op": "set", "values": {"grip.aim": 0.12}}
    with client.socket(zmq.SUB, "stream") as stream, client.socket(zmq.REQ, "commands") as commands:
        stream.subscribe(b"")
        assert fits("frame", json.loads(stream.recv_multipart()[1]))
        commands.send_json(command)
        assert (fits("command", command), fits("reply", commands.recv_json())) == (True, True)
        event = next(parts for parts in iter(stream.recv_multipart, None) if parts[0] == b"event")
        assert (fits("event", json.loads(event[1])), fits("frame", {"seq": 1})) == (True, False)


def test_a_slow_reader_gets_every_frame_or_the_newest_with_the_gap(live):
    every, newest = live.client.frames(), live.client.frames(newest=True)
    first, before = next(every), next(newest)
    eventually(lambda: live.send().loop.ticks > before.frame.seq + 130)
    later = list(islice(every, 100))
    assert [(s.frame.seq - first.frame.seq, s.missed) for s in later] == [
        (n, 0) for n in range(1, 101)
    ]
    after = next(newest)
    assert after.missed == after.frame.seq - before.frame.seq - 1 >= 129
    assert after.image("top").shape == (480, 640, 3)


def test_saved_settings_keep_the_files_comments_and_bad_ones_change_nothing(live, pytestconfig):
    (live.folder / "skills").mkdir()
    original = (pytestconfig.rootpath / "skills/rescue.toml").read_text()
    (file := live.folder / "skills/rescue.toml").write_text(original)
    with pytest.raises(RobotdError, match="most allowed"):
        live.client.set({"grip.squeeze": 5, "grip.aim": 9}, save=True)
    assert file.read_text() == original
    robotd(live.folder, "set", "--save", "grip.squeeze=5.5", "watcher.band=2")
    assert file.read_text() == original.replace("squeeze = 4.0", "squeeze = 5.5")
    assert "band = 2.0" in (live.folder / "robotd.toml").read_text()
    assert live.send().settings.grip.squeeze == 5.5


def test_without_a_daemon_settings_can_only_be_saved(tmp_path):
    with pytest.raises(RobotdError, match="No daemon runs"):
        Client(tmp_path).set({"grip.aim": 0})
    Client(tmp_path).set({"grip.aim": 0}, save=True)
    assert robotd(tmp_path, "get", "grip.aim") == "0.0\n"


def test_one_key_hands_a_blind_run_to_the_leader_and_nothing_names_the_policy(live):
    assert "ok      leader" in live.findings
    keyboard, terminal = os.openpty()
    with live.client.socket(zmq.SUB, "stream") as stream:
        stream.subscribe(b"event")
        session = live.start(
            "eval", "practice", "--blind", "--runs=9", "--session=s", stdin=terminal
        )

        def taken_over():
            if (now := live.send()).phase == "policy":
                os.write(keyboard, b"t")
                time.sleep(0.3)
            return now.phase == "human" and now

        now = eventually(taken_over)
        away = np.sign(now.leader.gap[4]) * 6 * np.eye(6)[4]
        live.hand.move_to(RAISED + away)
        eventually(lambda: abs(live.send().state[4] - now.state[4] - away[4]) < 2)
        live.client.set({"grip.squeeze": 4})
        robotd(live.folder, "mark", "unrescued")
        path = live.folder / f"sessions/s/run-{now.session.run:03}.mcap"
        eventually(path.exists)
        live.client.mark("stall", now.session.run, note="afterwards")
        eventually(lambda: len(read_result(path).marks) == 2)
        shown = [
            robotd(live.folder, "report", "s", "--json"),
            robotd(live.folder, "status", "--json"),
        ]
        assert "is blind" in robotd(live.folder, "compare", "s", "1/2", fails=True)
        events = b"".join(stream.recv_multipart()[1] for _ in iter(lambda: stream.poll(0), 0))
    assert b'"result"' in events
    assert "practice" not in "".join([*shown, events.decode(), live.log])
    os.write(keyboard, b" ")
    eventually(lambda: live.send().phase == "stopped")
    live.client.cancel()
    session.wait(100)

    frames = list(read_frames(path))
    first = next(row for row, frame in enumerate(frames) if frame.driver == "human")
    assert frames[first].action == frames[first - 1].action
    assert "settings" in {event.kind for event in read_events(path)}
    result = read_result(path)
    assert (result.policy, result.outcome, result.marks[1].blind) == ("practice", "stall", True)
    assert not live.witness.leaps
