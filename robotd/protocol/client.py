"""Talking to a running daemon."""

import socket
from collections.abc import Iterator
from pathlib import Path

import zmq

from robotd.errors import RobotdError
from robotd.protocol.commands import Command, Reply, Status
from robotd.protocol.endpoints import Endpoints, open_socket

ANSWER_WITHIN_MS = 5000


class Client:
    def __init__(self, workspace: Path) -> None:
        self._endpoints = Endpoints.of(workspace)
        self._workspace = workspace

    def running(self) -> bool:
        """ZeroMQ would wait for a daemon to appear; a plain connection knows at once."""
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._endpoints.folder / "commands")) == 0

    def send(self, command: Command) -> Status:
        self._require_daemon()
        with open_socket(zmq.REQ) as request:
            request.connect(self._endpoints.address("commands"))
            request.send(command.model_dump_json().encode())
            if not request.poll(ANSWER_WITHIN_MS):
                raise RobotdError("The daemon does not answer. If the arm moves, cut its power.")
            reply = Reply.model_validate_json(request.recv())
        if reply.status is None:
            raise RobotdError(reply.error)
        return reply.status

    def frames(self) -> Iterator[bytes]:
        """The JSON of each published frame, until the daemon ends."""
        self._require_daemon()
        with open_socket(zmq.SUB) as stream:
            stream.subscribe(b"frame")
            stream.connect(self._endpoints.address("stream"))
            while True:
                if stream.poll(500):
                    yield stream.recv_multipart()[1]
                elif not self.running():
                    return

    def _require_daemon(self) -> None:
        if not self.running():
            raise RobotdError(
                f"No daemon runs in {self._workspace}. Change to its workspace, "
                "or start one with `robotd run` or `robotd run --twin`."
            )
