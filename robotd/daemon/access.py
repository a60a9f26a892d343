"""Who may reach the daemon: this user, a named group, and over TCP the holders of a key."""

import fcntl
import grp
import os
import stat
from contextlib import ExitStack
from pathlib import Path

import zmq

from robotd.errors import RobotdError
from robotd.protocol.endpoints import SHARED, Endpoints
from robotd.protocol.sockets import NETWORK_THREAD, context
from robotd.workspace.config import Workspace
from robotd.workspace.keys import KeyRing

LONGEST_FOLDER = 90  # bytes; a socket's path has at most 107
DOMAIN = "robotd"


class Access:
    """Takes the workspace for this daemon alone, and prepares the folder for its sockets."""

    def __init__(self, workspace: Workspace, stack: ExitStack) -> None:
        self._config, self._keys = workspace.config.access, KeyRing(workspace.keys)
        stack.callback(os.close, lock := os.open(workspace.root, os.O_RDONLY))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RobotdError(f"A daemon already runs in {workspace.root}.") from None
        _share(workspace.root.resolve() / SHARED, self._config.group)
        self.endpoints = Endpoints.of(workspace.root)
        if self._config.tcp:
            from zmq.auth.thread import ThreadAuthenticator

            doorman = ThreadAuthenticator(context())
            doorman.configure_curve_callback(DOMAIN, self._keys)
            doorman.start()
            stack.callback(doorman.stop)

    def listen(self, socket: zmq.Socket[bytes], service: str) -> None:
        socket.bind(self.endpoints.address(service))
        self.admit(self.endpoints.folder / service)
        if not self._config.tcp:
            return
        # Options hold for later binds only, so the local address stays unencrypted.
        socket.curve_secretkey, socket.curve_server = self._keys.secret(), True
        socket.zap_domain, socket.affinity = DOMAIN.encode(), NETWORK_THREAD
        socket.handshake_ivl = 2000
        host, port = self._config.tcp.split(":")
        address = f"{host}:{int(port) + (service == 'stream')}"
        try:
            socket.bind(f"tcp://{address}")
        except zmq.ZMQError as error:
            raise RobotdError(
                f"Cannot listen on {address}: {zmq.strerror(error.errno or 0)}. [access] tcp in "
                "robotd.toml needs one of this machine's IP addresses and two free ports."
            ) from None

    def admit(self, socket: Path) -> None:
        """The folder decides who gets as far as this."""
        socket.chmod(0o660)


def _share(folder: Path, group: str | None) -> None:
    if not (group or folder.exists()):
        return
    if len(bytes(folder)) > LONGEST_FOLDER:
        raise RobotdError(f"{folder} is too long a path for sockets. Move the workspace.")
    try:
        gid, mode = (grp.getgrnam(group).gr_gid, 0o2770) if group else (-1, 0o700)
        folder.mkdir(mode=0o700, exist_ok=True)
        if gid not in (-1, folder.stat().st_gid):
            os.chown(folder, -1, gid)
        if stat.S_IMODE(folder.stat().st_mode) != mode:
            folder.chmod(mode)
    except (KeyError, ValueError):
        raise RobotdError(f"[access] group is {group!r}, and there is no such group.") from None
    except OSError as error:
        raise RobotdError(
            f"Cannot set who may enter {folder}: {error.strerror}. "
            "The daemon's user must own it and belong to the [access] group."
        ) from None
