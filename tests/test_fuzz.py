"""Whatever a parser is given, it answers with a value or with an error that names the cause.

ROBOTD_FUZZ=5000 makes each test try that many examples.
"""

import json
import os
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.rescue import Bench
from robotd.arm.bus import ServoBus
from robotd.arm.calibration import Calibration
from robotd.arm.geometry import Geometry
from robotd.daemon.access import Access
from robotd.daemon.desk import Desk
from robotd.daemon.outlet import Outlet
from robotd.daemon.twin_survey import twin_rig
from robotd.errors import RobotdError
from robotd.protocol.commands import Reply
from robotd.protocol.keys import ClientKey
from robotd.protocol.sessions import PolicyFile
from robotd.recording.reader import read_result
from robotd.recording.writer import RunWriter
from robotd.twin.faults import Faults
from robotd.twin.servo import Servo
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine, Wire
from robotd.vision.eyes import Eyes, Glance
from robotd.vision.pictures import Taken, decode, encode
from robotd.workspace.config import Config, Workspace
from robotd.workspace.files import read
from robotd.workspace.rig import Rig
from tests.conftest import CALIBRATION, RAISED

fuzz = settings(max_examples=int(os.getenv("ROBOTD_FUZZ", "100")))
RUN = (Path(__file__).parent / "data" / "format-1.mcap").read_bytes()
ODD = st.sampled_from([0, -1, 1e300, 1e-300, 10**30, "", "\0", "../x", "é" * 99, True, [], {}])
VALUES = st.recursive(
    ODD | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=4,
)
CONFIG = {
    "arm": {"port": "p", "calibration": "c"},
    "cameras": {"top": {"source": 0, "width": 640}},
    "access": {"tcp": "127.0.0.1:5560", "group": "g"},
    "watcher": {"band": 3},
}
POLICY = {"checkpoint": "c", "task": "t", "units": "range", "cameras": {"a": "b"}}
KEY = {"host": "h", "port": 1, "server": "a" * 40, "secret": "b" * 40}
SESSION = {"name": "s", "policies": [{"name": "practice"}], "runs": 1, "seed": 1, "timeout_s": 2}
COMMANDS = [
    {"op": "status", "results_from": 0},
    {"op": "set", "values": {"grip.aim": 0.1, "grip.tries": "2"}},
    {"op": "eval", "session": SESSION, "progress": {"counted": {"practice": 0}, "home": [0] * 6}},
]


def spoiled(draw, data):
    """With a few bytes changed, put in or taken out."""
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=4)) + data[at + draw(st.integers(0, 4)) :]
    return data


def altered(draw, node):
    """With one of its values, at any depth, replaced."""
    if not isinstance(node, dict | list | tuple) or not node or draw(st.integers(0, 9)) == 9:
        return draw(VALUES)
    copy = dict(node) if isinstance(node, dict) else list(node)
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = altered(draw, copy[key])
    return copy


def read_text(model, suffix, text):
    with tempfile.NamedTemporaryFile(suffix=suffix) as file:
        Path(file.name).write_bytes(text)
        try:
            return read(model, Path(file.name))
        except RobotdError as error:
            return str(error).replace(file.name, "FILE")


@pytest.mark.parametrize(
    ("model", "valid"),
    [
        (Config, CONFIG),
        (PolicyFile, POLICY),
        (ClientKey, KEY),
        (Calibration, CALIBRATION.model_dump()),
    ],
)
@fuzz
@given(data=st.data())
def test_files_that_users_edit(model, valid, data):
    as_toml = spoiled(data.draw, tomlkit.dumps(valid).encode())
    as_json = json.dumps(altered(data.draw, valid)).encode()
    for found in (read_text(model, ".toml", as_toml), read_text(model, ".json", as_json)):
        assert isinstance(found, model) or "FILE" in found


@pytest.fixture(scope="module")
def rig():
    return twin_rig(Variation.draw(1))


@fuzz
@given(data=st.data())
def test_a_table_calibration_that_is_accepted_does_not_break_the_eyes(rig, data):
    valid = rig.model_dump(exclude={"servos"})
    changed = altered(data.draw, valid)
    whole = changed | {"servos": rig.servos.model_dump()} if isinstance(changed, dict) else changed
    found = read_text(Rig, ".json", json.dumps(whole).encode())
    if isinstance(found, str):
        assert "FILE" in found
    elif found.camera.size == rig.camera.size:
        eyes = Eyes(found.camera, found.tube, Geometry(found.servos, found.mounting))
        pictures = {found.camera.name: Taken(0, encode(rig.camera.empty_table()))}
        assert eyes.see(Glance(pictures, [RAISED], from_home=False)).t == 0


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("desk"))
    with ExitStack() as stack:
        bench, outlet = Bench(1, stack), Outlet(Access(workspace, stack), workspace)
        stack.callback(outlet.close)
        yield bench, Desk(workspace, bench.station, bench.controller, outlet)


@fuzz
@given(data=st.data(), valid=st.sampled_from(COMMANDS))
def test_commands_get_an_answer_and_the_tick_goes_on(desk, data, valid):
    bench, desk = desk
    text = json.dumps(valid).encode()
    for body in (spoiled(data.draw, text), json.dumps(altered(data.draw, valid)).encode()):
        reply = Reply.model_validate_json(desk.answer(body))
        assert reply.status or reply.error
        for after in (
            b'{"op": "status"}',
            b'{"op": "stop"}',
            b'{"op": "cancel"}',
            b'{"op": "resume"}',
        ):
            bench.tick()
            assert Reply.model_validate_json(desk.answer(after)).status


@fuzz
@given(data=st.data())
def test_spoiled_packets_in_both_directions(data):
    wire = Wire([Servo(servo) for servo in CALIBRATION.servos], Faults())

    class Noisy:
        def feed(self, request):
            return spoiled(data.draw, wire.feed(spoiled(data.draw, request)))

    with suppress(RobotdError):
        assert len(ServoBus(DirectLine(Noisy()), CALIBRATION).read().pose) == 6


@fuzz
@given(data=st.data())
def test_a_spoiled_run_is_read_or_named_and_a_spoiled_open_one_is_recovered(data):
    content = spoiled(data.draw, RUN)[: data.draw(st.integers(0, 2 * len(RUN)))]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "run-001.mcap")).write_bytes(content)
        with suppress(RobotdError):
            assert read_result(path).run == 1
        path.rename(f"{path}.part")
        RunWriter(path).finish(recovered=True)
        assert not path.exists() or read_result(path).recovered


@fuzz
@given(data=st.data())
def test_a_spoiled_picture_is_none_or_pixels(data):
    pixels = decode(spoiled(data.draw, encode(RAISED.astype("uint8").repeat(32).reshape(8, 8, 3))))
    assert pixels is None or pixels.ndim == 3
