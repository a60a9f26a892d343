"""Keys for other machines."""

import os
import socket
from pathlib import Path
from typing import Annotated

import typer

from robotd.errors import RobotdError

app = typer.Typer(help="Let other machines talk to the daemon over TCP.", no_args_is_help=True)
Machine = Annotated[str, typer.Argument(help="A name for the machine.")]


@app.command()
def add(name: Machine) -> None:
    """Write NAME.key.toml, for that machine's --remote."""
    import tomlkit
    from pydantic import RootModel

    from robotd.protocol.checked import Name, check
    from robotd.protocol.keys import ClientKey
    from robotd.workspace.config import Workspace
    from robotd.workspace.keys import KeyRing

    workspace = Workspace(Path.cwd())
    path = Path(f"{check(RootModel[Name], name, 'Not a name').root}.key.toml")
    if not (tcp := workspace.config.access.tcp):
        raise RobotdError('Set [access] tcp = "ADDRESS:PORT" in robotd.toml first.')
    if path.exists():
        raise RobotdError(f"{path} exists already. Move it away, or choose another name.")
    (host, port), keys = tcp.split(":"), KeyRing(workspace.keys)
    key = ClientKey(
        host=socket.gethostname() if host == "0.0.0.0" else host,
        port=int(port),
        server=keys.public().decode(),
        secret=keys.add(name).decode(),
    )
    with open(path, "x", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        tomlkit.dump(key.model_dump(), file)
    print(f"Move {path} to that machine, and there run: robotd status --remote {path}")


@app.command()
def revoke(name: Machine) -> None:
    """Refuse that machine's key from its next connection on."""
    from robotd.workspace.config import Workspace
    from robotd.workspace.keys import KeyRing

    KeyRing(Workspace(Path.cwd()).keys).revoke(name)
    print(f"{name} cannot connect again. Restart the daemon to cut a connection that it has open.")
