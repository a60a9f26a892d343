"""Finds the workspace's daemon, or runs one, and a console, for as long as a session takes."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robotd import children
from robotd.cli.keys import keyboard
from robotd.client import Client
from robotd.errors import REFUSED, RobotdError
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.injections import CALIBRATING


@contextmanager
def daemon_for(root: Path, mode: str, seed: int) -> Iterator[Client]:
    client = Client(root)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # wind down as for Ctrl-C
    if client.running():
        if mode == "lockstep":
            raise RobotdError("A daemon runs here in real time. End it, or use another folder.")
        yield _checked(client, mode)
        return
    log = Endpoints.of(root).log
    with log.open("wb") as output:
        daemon = children.spawn("robotd.daemon.main", str(root), mode, str(seed), output=output)
    try:
        with log.open(errors="replace") as news:
            while not client.running() and daemon.poll() is None:
                time.sleep(0.02)
                if CALIBRATING in (line := news.readline()):
                    print(line, end="", file=sys.stderr)
        while daemon.poll() is None and not client.answers():  # it is attaching, or refuses to
            pass
        if daemon.returncode is None:
            yield _checked(client, mode)
    finally:
        children.dismiss(daemon)
        # Another Ctrl-C makes it hold where it is rather than park.
        handler = signal.signal(signal.SIGINT, lambda *_: daemon.terminate())
        with keyboard() as keys:
            while daemon.poll() is None:
                if keys.pressed(0.01) == " ":
                    Endpoints.of(root).ring()
        signal.signal(signal.SIGINT, handler)
        last_words = (log.read_text(errors="replace").strip().splitlines() or [""])[-1]
        if daemon.returncode == REFUSED:
            raise RobotdError(last_words)
        if daemon.returncode:
            raise RobotdError(f"The daemon died; the servos keep their last goal. See {log}.")
        if mode == "arm":
            print(last_words, file=sys.stderr)


@contextmanager
def console_beside(root: Path) -> Iterator[None]:
    console = children.spawn("robotd.console.server", str(root), output=subprocess.PIPE)
    with console:
        assert console.stdout
        print(console.stdout.readline().decode(), end="", file=sys.stderr)
        try:
            yield
        finally:
            children.dismiss(console)


def _checked(client: Client, mode: str) -> Client:
    """Whoever answers may have been started by someone else."""
    if mode != "arm" and not client.status().twin:
        raise RobotdError("The daemon here drives a real arm. End it, or use another folder.")
    return client
