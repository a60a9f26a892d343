"""Where a workspace's sockets are: in a folder that only this user, or a named group, can enter."""

import hashlib
import os
import socket
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from robotd.errors import RobotdError

SHARED = ".sockets"  # in the workspace, where other users find it


def private_folder() -> Path:
    # Not in the workspace: a socket's path is limited to about 100 bytes. Not from the
    # environment: `robotd stop` must find the daemon from any shell.
    private = Path(f"/tmp/robotd-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    found = private.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o77 or not stat.S_ISDIR(found.st_mode):
        raise RobotdError(f"{private} is not private to this user. Remove it and try again.")
    return private


@dataclass(frozen=True)
class Endpoints:
    folder: Path

    @classmethod
    def of(cls, workspace: Path) -> "Endpoints":
        if os.path.isdir(shared := workspace.resolve() / SHARED):
            return cls(shared)
        folder = private_folder() / hashlib.sha256(bytes(workspace.resolve())).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        return cls(folder)

    def address(self, service: str) -> str:
        return f"ipc://{self.folder / service}"

    @property
    def bell(self) -> Path:
        """Any datagram to this socket stops the arm, however many commands are waiting."""
        return self.folder / "stop"

    @property
    def latch(self) -> Path:
        """Exists while the arm is stopped, so that a restart does not undo that."""
        return self.folder / "stopped"

    @property
    def log(self) -> Path:
        return self.folder / "daemon.log"

    def ring(self) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as bell, suppress(OSError):
            bell.sendto(b"stop", socket.MSG_DONTWAIT, str(self.bell))
