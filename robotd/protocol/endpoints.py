"""Where a workspace's sockets are: in a folder that only this user can enter."""

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

import zmq

from robotd.errors import RobotdError


def open_socket(kind: int) -> zmq.Socket[bytes]:
    """One that drops what it has not sent when it is closed, so closing never waits."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.linger = 0
    return socket


@dataclass(frozen=True)
class Endpoints:
    folder: Path

    @classmethod
    def of(cls, workspace: Path) -> "Endpoints":
        # Not in the workspace: a socket's path is limited to about 100 bytes. Not from the
        # environment: `robotd stop` must find the daemon from any shell.
        private = Path(f"/tmp/robotd-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        found = private.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o77 or not stat.S_ISDIR(found.st_mode):
            raise RobotdError(f"{private} is not private to this user. Remove it and try again.")
        folder = private / hashlib.sha256(bytes(workspace.resolve())).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        return cls(folder)

    def address(self, service: str) -> str:
        return f"ipc://{self.folder / service}"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def log(self) -> Path:
        return self.folder / "daemon.log"
