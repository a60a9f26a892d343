"""Commands for a running daemon."""

import json
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robotd.errors import RobotdError
from robotd.protocol import JOINTS
from robotd.protocol.endpoints import Endpoints

if TYPE_CHECKING:
    from robotd.protocol.client import Client
    from robotd.protocol.commands import Status

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Remote = Annotated[
    Path | None,
    typer.Option(envvar="ROBOTD_REMOTE", help="A key file from `robotd access add`, for TCP."),
]


def status(as_json: Json = False, remote: Remote = None) -> None:
    """Show what the daemon is doing."""
    now = _send(remote, op="status")
    if as_json:
        print(now.model_dump_json())
        return
    print(f"{now.phase}, driven by {now.driver}{' (twin)' if now.twin else ''}. {now.message}")
    if session := now.session:
        state = "running" if session.active else session.error or "finished"
        print(f"session {session.name}: {session.counted} of {session.planned} runs, {state}")
    flagged = "".join(f", {flag} {count}" for flag, count in now.loop.flagged.items())
    print(f"loop {now.loop.rate_hz:.1f} Hz, worst interval {now.loop.worst_interval_ms} ms")
    print(f"torque {'on' if now.torque else 'off'}, frames {now.loop.ticks}{flagged}")
    for joint, position, celsius in zip(JOINTS, now.state, now.temperature_c, strict=True):
        print(f"  {joint:14}{position:7.1f}{celsius:5} °C")


def stop(remote: Remote = None) -> None:
    """Hold position now, until `robotd resume`."""
    if not remote:
        Endpoints.of(Path.cwd()).ring()  # before the imports that the answer needs
    _send(remote, op="stop")
    print("Stopped: the arm holds its position until `robotd resume`.")


def resume(remote: Remote = None) -> None:
    """Go on after a stop, a fault or a request for the operator."""
    print(f"The daemon is now in phase {_send(remote, op='resume').phase}.")


def home(remote: Remote = None) -> None:
    """Put down what is held and go to the home pose."""
    _go("home", remote)


def park(remote: Remote = None) -> None:
    """Put down what is held, go to the park pose, and only there release torque."""
    _go("park", remote)


def watch(as_json: Json = False, remote: Remote = None) -> None:
    """Print one line for each frame."""
    with suppress(KeyboardInterrupt):
        for data in _client(remote).frames():
            print(data.decode() if as_json else _line(json.loads(data)), flush=True)


def get(
    key: Annotated[
        str | None, typer.Argument(help="A setting or section; all if left out.")
    ] = None,
    as_json: Json = False,
    remote: Remote = None,
) -> None:
    """Show settings: the daemon's, or without one those that it would start with."""
    if remote or _client(remote).running():
        settings = _send(remote, op="status").settings
    else:
        from robotd.workspace.config import Workspace

        settings = Workspace(Path.cwd()).settings()
    values = settings.select(key) if key else settings.flat()
    if key in values and not as_json:
        print(values[str(key)])
    else:
        _show(values, as_json)


def change(
    assignments: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")],
    as_json: Json = False,
    remote: Remote = None,
) -> None:
    """Change settings while the daemon runs: all of them, or none."""
    values = pairs(assignments, "grip.squeeze=4.5")
    now = _send(remote, op="set", values=values).settings.flat()
    _show({key: now[key] for key in values}, as_json)


def inject(
    kind: Annotated[str, typer.Argument(help="Such as silence; docs/twin.md has them all.")],
    target: Annotated[str, typer.Argument(help="A joint or a camera.")] = "",
    seconds: Annotated[float, typer.Option(help="How long it lasts.")] = 2.0,
) -> None:
    """Give the running twin a fault."""
    import zmq

    from robotd.protocol.checked import check
    from robotd.protocol.injections import Injection
    from robotd.protocol.sockets import open_socket

    fault = check(Injection, {"kind": kind, "target": target, "seconds": seconds}, "Not a fault")
    with open_socket(zmq.REQ) as twin:
        twin.connect(Endpoints.of(Path.cwd()).address("twin-faults"))
        twin.send_string(fault.model_dump_json())
        if not twin.poll(3000):
            raise RobotdError("No twin runs here in real time. Start one: `robotd run --twin`.")
    print(f"The twin has the fault for {seconds:g} s.")


def pairs(assignments: list[str], example: str) -> dict[str, str]:
    found = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise RobotdError(f"{assignment} has no value. Write it like {example}.")
        found[key.strip()] = value.strip()
    return found


def _go(place: str, remote: Path | None) -> None:
    from robotd.cli.launch import daemon_for
    from robotd.protocol.commands import Command

    with nullcontext(_client(remote)) if remote else daemon_for(Path.cwd(), "arm", 0) as client:
        try:
            now = client.send(Command.model_validate({"op": place}))
            while now.phase == "errand":
                time.sleep(0.1)
                now = client.send(Command(op="status"))
        except KeyboardInterrupt:
            now = client.send(Command(op="stop"))
        if now.phase != "idle":
            raise RobotdError(f"The arm did not get there. {now.message}")
        print(f"The arm is at its {place} pose, with torque {'on' if now.torque else 'off'}.")


def _client(remote: Path | None) -> "Client":
    from robotd.protocol.client import Client
    from robotd.protocol.keys import ClientKey
    from robotd.workspace.files import read

    return Client(read(ClientKey, remote) if remote else Path.cwd())


def _send(remote: Path | None, **fields: object) -> "Status":
    from robotd.protocol.checked import check
    from robotd.protocol.commands import Command

    return _client(remote).send(check(Command, fields, "Not sent"))


def _show(values: dict[str, float], as_json: bool) -> None:
    lines = (f"{key} = {value}" for key, value in values.items())
    print(json.dumps(values) if as_json else "\n".join(lines))


def _line(frame: dict[str, Any]) -> str:
    joints = "".join(f"{value:8.1f}" for value in frame["state"])
    head = f"{frame['seq']:7} {frame['phase']:9}{frame['driver']:7}"
    return f"{head}{joints}  still {frame['still_s']:.1f} s  {' '.join(frame['flags'])}"
