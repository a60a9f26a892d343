"""Commands for a running daemon."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robotd.errors import RobotdError
from robotd.protocol import JOINTS

if TYPE_CHECKING:
    from robotd.protocol.commands import Status

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def status(as_json: Json = False) -> None:
    """Show what the daemon is doing."""
    now = _send(op="status")
    if as_json:
        print(now.model_dump_json())
        return
    print(f"{now.phase}, driven by {now.driver}{' (twin)' if now.twin else ''}. {now.message}")
    if session := now.session:
        state = "running" if session.active else session.error or "finished"
        print(f"session {session.name}: {session.counted} of {session.planned} runs, {state}")
    flagged = "".join(f", {flag} {count}" for flag, count in now.loop.flagged.items())
    print(f"loop {now.loop.rate_hz:.1f} Hz, worst interval {now.loop.worst_interval_ms} ms")
    print(f"frames {now.loop.ticks}{flagged}")
    for joint, position, celsius in zip(JOINTS, now.state, now.temperature_c, strict=True):
        print(f"  {joint:14}{position:7.1f}{celsius:5} °C")


def stop() -> None:
    """Hold position now, until `robotd resume`."""
    _send(op="stop")
    print("Stopped: the arm holds its position until `robotd resume`.")


def resume() -> None:
    """Go on after a stop, a fault or a request for the operator."""
    print(f"The daemon is now in phase {_send(op='resume').phase}.")


def watch(as_json: Json = False) -> None:
    """Print one line for each frame."""
    from robotd.protocol.client import Client

    with suppress(KeyboardInterrupt):
        for data in Client(Path.cwd()).frames():
            print(data.decode() if as_json else _line(json.loads(data)), flush=True)


def get(
    key: Annotated[
        str | None, typer.Argument(help="A setting or section; all if left out.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show settings: the daemon's, or without one those that it would start with."""
    from robotd.protocol.client import Client

    if Client(Path.cwd()).running():
        settings = _send(op="status").settings
    else:
        from robotd.workspace.config import Workspace

        settings = Workspace(Path.cwd()).settings()
    values = settings.select(key) if key else settings.flat()
    if key in values and not as_json:
        print(values[str(key)])
    else:
        _show(values, as_json)


def change(
    assignments: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")], as_json: Json = False
) -> None:
    """Change settings while the daemon runs: all of them, or none."""
    values = pairs(assignments, "grip.squeeze=4.5")
    now = _send(op="set", values=values).settings.flat()
    _show({key: now[key] for key in values}, as_json)


def pairs(assignments: list[str], example: str) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise RobotdError(f"{assignment} has no value. Write it like {example}.")
        values[key.strip()] = value
    return values


def _send(**fields: object) -> "Status":
    from robotd.protocol.checked import check
    from robotd.protocol.client import Client
    from robotd.protocol.commands import Command

    return Client(Path.cwd()).send(check(Command, fields, "Not sent"))


def _show(values: dict[str, float], as_json: bool) -> None:
    lines = (f"{key} = {value}" for key, value in values.items())
    print(json.dumps(values) if as_json else "\n".join(lines))


def _line(frame: dict[str, Any]) -> str:
    joints = "".join(f"{value:8.1f}" for value in frame["state"])
    head = f"{frame['seq']:7} {frame['phase']:9}{frame['driver']:7}"
    return f"{head}{joints}  still {frame['still_s']:.1f} s  {' '.join(frame['flags'])}"
