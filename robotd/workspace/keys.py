"""keys/: the daemon's secret CURVE key, and the public keys of the clients that it lets in."""

import os
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate

from robotd.errors import RobotdError


class KeyRing:
    """The files are ZeroMQ's certificates."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._clients = folder, folder / "clients"

    def secret(self) -> bytes:
        path = self._folder / "daemon.key_secret"
        try:
            if not path.exists():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                os.close(os.open(path, os.O_CREAT, 0o600))
                create_certificates(self._folder, "daemon")
            if secret := load_certificate(path)[1]:
                return secret
            raise ValueError("it holds no secret key")
        except (OSError, ValueError) as error:
            raise RobotdError(f"Cannot use {path} ({error}). Act as the daemon's user.") from None

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._clients.glob("*.key"))

    def add(self, name: str) -> bytes:
        """Returns the new client's secret key, which is not kept."""
        if name in self.names():
            raise RobotdError(f"{name} has a key already. Revoke it, or choose another name.")
        self.secret()
        self._clients.mkdir(exist_ok=True)
        secret_file = Path(create_certificates(self._clients, name)[1])
        secret = load_certificate(secret_file)[1]
        secret_file.unlink()
        assert secret
        return secret

    def revoke(self, name: str) -> None:
        if name not in self.names():
            raise RobotdError(f"{name} has no key. Keys: {', '.join(self.names()) or 'none'}.")
        (self._clients / f"{name}.key").unlink()

    def public(self) -> bytes:
        return zmq.curve_public(self.secret())

    def callback(self, _domain: str, key: bytes) -> bool:
        """ZeroMQ's question at each new connection, so changes need no restart."""
        for path in self._clients.glob("*.key"):
            with suppress(OSError, ValueError):
                if load_certificate(path)[0] == key:
                    return True
        return False
