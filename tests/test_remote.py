"""LeRobot's real policy server on loopback, behind a relay that delays and loses."""

import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest

from benchmarks.live import ROBOTD, Live, add_policy
from robotd.inference.contract import units_in
from robotd.inference.link import InlineThinker
from robotd.inference.messages import Answer
from robotd.protocol.frames import PolicyInfo
from robotd.recording.reader import read_header, read_result
from tests.conftest import eventually
from tests.test_inference import ask, load


class Server:
    def __init__(self, folder, checkpoint, stack):
        add_policy(folder, "p", checkpoint)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._folder, self._stack, self.address = folder, stack, f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = [*ROBOTD, "policy", "serve", "p", "--listen", self.address]
        self.process = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder))
        self._stack.callback(self.process.kill)
        eventually(lambda: self.process.poll() is not None or self.listening())
        assert self.process.poll() is None

    def listening(self):
        sockets = psutil.Process(self.process.pid).net_connections("inet")
        return [tuple(each.laddr) for each in sockets if each.status != "ESTABLISHED"]


class Relay:
    def __init__(self, port, stack):
        self.delay_s, self.losing, self._port, self._open = 0.0, False, port, []
        self._listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        stack.callback(self.cut)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._open:
            with suppress(OSError), self._open.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while self._listener.fileno() >= 0:
            with suppress(OSError):
                self._open.append(near := self._listener.accept()[0])
                self._open.append(far := socket.create_connection(("127.0.0.1", self._port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                time.sleep(self.delay_s)
                if not self.losing:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def server(tmp_path_factory, act):
    with ExitStack() as stack:
        yield Server(tmp_path_factory.mktemp("server"), act, stack)


def remote(folder, server, **fields):
    return load(folder, checkpoint="", server=server.address, **fields)


def hang_up(engines):
    engines._engines["p"]._client.close()


def test_the_server_listens_only_where_it_is_told_and_discovers_nothing(server):
    assert server.listening() == [("127.0.0.1", server.port)]


def test_it_gives_the_actions_that_the_checkpoint_gives_here(server, act):
    engines, answer = remote(act, server)
    assert answer.loaded["p"].engine.name == "lerobot-policy-server"
    assert ask(engines) == pytest.approx(ask(load(act)[0]), abs=0.02)
    hang_up(engines)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"units": "range"}, "its server says degrees"),
        ({"have": ("front", "wrist")}, "needs a camera named top"),
        ({"cameras": {"tpo": "top"}}, "names tpo"),
        ({"deployment": "other"}, "there is no deployment other"),
    ],
)
def test_a_server_that_does_not_fit_is_refused(server, act, fields, cause):
    assert cause in remote(act, server, **fields)[1].problem


@pytest.mark.parametrize(
    ("semantics", "units"),
    [("radians", "radians"), ("degrees, gripper range 0-100", "degrees"), ("orange", None)],
)
def test_the_units_are_read_from_a_servers_semantics(semantics, units):
    assert units_in(semantics) == units


def test_another_model_under_the_same_name_ends_the_session():
    thinker, steps = InlineThinker(), {"history": 1, "chunk_steps": 1, "execute_steps": 1}
    for artifact in "aab":
        assert not thinker.problem
        info = PolicyInfo(kind="", device="", latency_s=0, versions={"artifact": artifact}, **steps)
        thinker.unload()
        thinker._take(Answer(loaded={"p": info}))
    assert (thinker.loaded, "another model" in thinker.problem) == (None, True)


def test_a_session_goes_on_through_delay_loss_and_a_restart_of_the_server(server, tmp_path, stack):
    live, relay = Live(tmp_path, stack), Relay(server.port, stack)
    add_policy(tmp_path, "p", "", more=f'server = "{relay.address}"')
    relay.delay_s = 0.1
    live.start_daemon()
    session = live.start("eval", "p", "--no-rescue", "--runs=1", "--timeout=600", "--session=s")
    live.send("set", values={"watcher.stall_after_s": 60})

    def driving():
        eventually(lambda: live.send().phase == "policy", live.log)

    def held():
        eventually(lambda: live.send().phase in ("fault", "loading"))

    driving()
    relay.losing = True
    held()
    relay.losing = False
    relay.cut()
    driving()
    server.process.kill()
    held()
    server.start()
    driving()
    live.send("set", values={"watcher.stall_after_s": 1})
    assert session.wait() == 0, live.log
    runs = sorted(tmp_path.glob("sessions/s/*.mcap"))
    outcomes = [read_result(run).outcome for run in runs]
    assert (set(outcomes[:-1]), outcomes[-1]) == ({"fault"}, "stall")
    assert read_header(runs[0]).inference.latency_s > 0.2
    assert live.witness.releases + live.witness.leaps == []


def test_real_time_chunking_works_through_the_server(smolvla, tmp_path, stack):
    server = Server(tmp_path, smolvla, stack)
    assert "would be stretched" in remote(smolvla, server, size=(64, 36))[1].problem
    engines, _ = remote(smolvla, server)

    def mismatch(handover, delay):
        first = ask(engines, handover)
        return np.abs(ask(engines, handover, played=20, delay=delay)[:8] - first[20:28]).mean()

    assert mismatch(1, delay=8) < 0.3 * mismatch(2, delay=0)
    hang_up(engines)
