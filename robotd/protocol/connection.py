"""Talking to a running daemon, here or on another machine."""

import errno
import socket
from pathlib import Path
from typing import Literal

import zmq

from robotd.errors import RobotdError
from robotd.protocol.commands import ANSWER_WITHIN_S, Command, Reply, SessionStatus, Status
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.keys import ClientKey
from robotd.protocol.sockets import open_socket


class Connection:
    def __init__(self, daemon: Path | ClientKey) -> None:
        """`daemon` is its workspace, or the key that it issued."""
        self._daemon = daemon

    def running(self) -> bool:
        """ZeroMQ would wait for a daemon to appear; a plain connection knows at once."""
        if isinstance(self._daemon, ClientKey):
            try:
                socket.create_connection((self._daemon.host, self._daemon.port), 3).close()
            except OSError:
                return False
            return True
        folder = Endpoints.of(self._daemon).folder
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)  # a full backlog is an answer too
            result = probe.connect_ex(str(folder / "commands"))
        if result == errno.EACCES:
            raise RobotdError(f"You may not enter {folder}. Join its group and log in again.")
        return result in (0, errno.EAGAIN)

    def session(self, name: str | None) -> SessionStatus | None:
        """The one that is running now, if it has that name."""
        found = self.send(Command(op="status")).session if self.running() else None
        return found if found and found.active and name in (None, found.name) else None

    def answers(self) -> bool:
        try:
            self.send(Command(op="status"), within_s=0.2)
        except RobotdError:
            return False
        return True

    def send(self, command: Command, within_s: float = ANSWER_WITHIN_S) -> Status:
        if command.op == "stop" and isinstance(self._daemon, Path):
            Endpoints.of(self._daemon).ring()
        with self.socket(zmq.REQ, "commands") as request:
            request.send(command.model_dump_json().encode())
            if not request.poll(round(1000 * within_s)):
                key = ", or does not know this key" if isinstance(self._daemon, ClientKey) else ""
                raise RobotdError(
                    f"The daemon does not answer{key}. If the arm moves, cut its power."
                )
            reply = Reply.model_validate_json(request.recv())
        if reply.status is None:
            raise RobotdError(reply.error)
        return reply.status

    def socket(
        self, kind: int, service: Literal["commands", "stream"], queue: int = 1000
    ) -> zmq.Socket[bytes]:
        daemon = self._daemon
        if not self.running():
            raise RobotdError(
                f"No daemon listens at {daemon.host}:{daemon.port}. Check its [access] tcp."
                if isinstance(daemon, ClientKey)
                else f"No daemon runs in {daemon}. Change to its workspace, "
                "or start one with `robotd run` or `robotd run --twin`."
            )
        connection = open_socket(kind)
        connection.rcvhwm = queue
        if isinstance(daemon, ClientKey):
            connection.curve_serverkey = daemon.server.encode()
            connection.curve_secretkey = daemon.secret.encode()
            connection.curve_publickey = zmq.curve_public(daemon.secret.encode())
            connection.connect(f"tcp://{daemon.host}:{daemon.port + (service == 'stream')}")
        else:
            connection.connect(Endpoints.of(daemon).address(service))
        return connection
