"""Who reaches the daemon, and what they cannot do to it."""

import grp
import json
import os
import socket
import stat
import threading
from contextlib import ExitStack

import psutil
import pytest
import zmq
import zmq.auth

from benchmarks.live import Live
from robotd.client import Client
from robotd.errors import RobotdError
from robotd.protocol.commands import Command
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.sockets import open_socket
from tests.conftest import eventually, robotd


def free_ports():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as one, socket.socket() as other:
            if other.connect_ex(("127.0.0.1", (port := one.getsockname()[1]) + 1)):
                return port


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("access"), free_ports()
    access = f'[access]\ngroup = "{grp.getgrgid(os.getgid()).gr_name}"\ntcp = "127.0.0.1:{port}"'
    with ExitStack() as stack:
        live = Live(folder, stack, more=access)
        live.port = port
        live.start_daemon()
        yield live


def test_by_default_the_sockets_are_private_and_nothing_listens_on_the_network(tmp_path, stack):
    (live := Live(tmp_path, stack)).start_daemon()
    assert stat.S_IMODE(Endpoints.of(tmp_path).folder.parent.stat().st_mode) == 0o700
    daemon = psutil.Process(live.daemon.pid)
    assert not any(each.net_connections("inet") for each in [daemon, *daemon.children()])


def test_a_group_gets_the_sockets_and_nobody_else(live):
    folder = Endpoints.of(live.folder).folder
    assert (folder.name, stat.S_IMODE(folder.stat().st_mode)) == (".sockets", 0o2770)
    for name in ("commands", "stream", "stop"):
        found = (folder / name).stat()
        assert (stat.S_IMODE(found.st_mode), found.st_gid) == (0o660, os.getgid())


def test_tcp_answers_the_holder_of_a_key_until_it_is_revoked(live, tmp_path):
    robotd(live.folder, "access", "add", "laptop")
    key = (live.folder / "laptop.key.toml").rename(tmp_path / "laptop.key.toml")
    for secret in (key, live.folder / "keys/daemon.key_secret"):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert json.loads(robotd(tmp_path, "status", "--json", "--remote", key))["phase"] == "idle"
    client = Client(key=key)
    assert next(client.frames()).frame.driver == "system"
    robotd(live.folder, "access", "revoke", "laptop")
    with pytest.raises(RobotdError, match="does not know this key"):
        client.send(Command(op="status"), within_s=1)


@pytest.mark.parametrize("curve", [False, True])
def test_tcp_gives_a_stranger_nothing(live, curve):
    with open_socket(zmq.REQ) as commands, open_socket(zmq.SUB) as stream:
        for offset, each in enumerate((commands, stream)):
            if curve:
                each.curve_publickey, each.curve_secretkey = zmq.curve_keypair()
                each.curve_serverkey = zmq.auth.load_certificate(live.folder / "keys/daemon.key")[0]
            each.connect(f"tcp://127.0.0.1:{live.port + offset}")
        stream.subscribe(b"")
        commands.send(b'{"op": "stop"}')
        assert (commands.poll(1000), stream.poll(0), live.send().phase) == (0, 0, "idle")


def test_stop_gets_through_floods_of_nonsense_and_past_a_stuck_subscriber(live, stack):
    endpoints, over = Endpoints.of(live.folder), threading.Event()
    stuck = stack.enter_context(open_socket(zmq.SUB))
    stuck.rcvhwm = 1
    stuck.subscribe(b"")
    stuck.connect(endpoints.address("stream"))

    def flood(parts):
        with open_socket(zmq.DEALER) as out:
            out.connect(endpoints.address("commands"))
            while not over.wait(0.002):
                if out.poll(0, zmq.POLLOUT):
                    out.send_multipart(parts)

    stack.callback(over.set)
    for parts in ([b"\xff{"], [b"x" * 100_000], [b"[" * 60_000], [b"x"] * 50, [b'{"op":"status"}']):
        threading.Thread(target=flood, args=(parts,)).start()
    ticks = live.send().loop.ticks
    eventually(lambda: live.send().loop.ticks > ticks + 100)
    endpoints.ring()
    assert live.send().phase == "stopped"
    assert live.send("resume").phase == "idle"
    assert "Traceback" not in live.log


def test_a_command_that_its_sender_gave_up_on_does_not_act_later(live):
    before = live.client.status().settings
    (daemon := psutil.Process(live.daemon.pid)).suspend()
    try:
        with pytest.raises(RobotdError, match="does not answer"):
            live.client.set({"grip.squeeze": 9})
    finally:
        daemon.resume()
    assert live.client.status().settings == before
