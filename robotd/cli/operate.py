"""Commands for a running daemon."""

import json
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from robotd.cli import completion
from robotd.cli.options import Json, Remote, client_for, pairs
from robotd.errors import RobotdError
from robotd.protocol import JOINTS
from robotd.protocol.endpoints import Endpoints

if TYPE_CHECKING:
    from robotd.protocol.frames import Frame


def status(as_json: Json = False, remote: Remote = None) -> None:
    """Show what the daemon is doing."""
    now = client_for(remote).status()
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
    if now.leader:
        print(now.leader.problem or "The leader arm is ready.")
    for joint, position, celsius in zip(JOINTS, now.state, now.temperature_c, strict=True):
        print(f"  {joint:14}{position:7.1f}{celsius:5} °C")


def stop(remote: Remote = None) -> None:
    """Hold position now, until `robotd resume`."""
    if not remote:
        Endpoints.of(Path.cwd()).ring()  # before the imports that the answer needs
    client_for(remote).stop()
    print("Stopped: the arm holds its position until `robotd resume`.")


def resume(remote: Remote = None) -> None:
    """Go on after a stop, a fault or a request for the operator."""
    print(f"The daemon is now in phase {client_for(remote).resume().phase}.")


def takeover(
    end: Annotated[bool, typer.Option("--end", help="Give the arm back.")] = False,
    remote: Remote = None,
) -> None:
    """Drive with the leader arm. Each joint follows once the leader's has come to it."""
    client = client_for(remote)
    print(f"Now driving: {(client.handback() if end else client.takeover()).driver}.")


def console(
    host: Annotated[str, typer.Option(help="Any other address needs a token.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="[default: 8765, or any that is free]")
    ] = None,
) -> None:
    """Serve the console: cameras, plots, sliders, sessions and Stop, in a browser."""
    from robotd.console.server import serve

    serve(Path.cwd(), host, port)


def home(remote: Remote = None) -> None:
    """Put down what is held and go to the home pose."""
    _go("home", remote)


def park(remote: Remote = None) -> None:
    """Put down what is held, go to the park pose, and only there release torque."""
    _go("park", remote)


def watch(as_json: Json = False, remote: Remote = None) -> None:
    """Print one line for each frame."""
    with suppress(KeyboardInterrupt):
        for sample in client_for(remote).frames():
            print(sample.frame.model_dump_json() if as_json else _line(sample.frame), flush=True)


def get(
    key: Annotated[
        str | None,
        typer.Argument(
            help="A setting or section; all if left out.", autocompletion=completion.settings
        ),
    ] = None,
    as_json: Json = False,
    remote: Remote = None,
) -> None:
    """Show settings: the daemon's, or without one those that it would start with."""
    if remote or client_for(remote).running():
        settings = client_for(remote).status().settings
    else:
        from robotd.workspace.config import Workspace

        settings = Workspace(Path.cwd()).settings()
    values = settings.select(key) if key else settings.flat()
    if key in values and not as_json:
        print(values[str(key)])
    else:
        _show(values, as_json)


def change(
    assignments: Annotated[
        list[str], typer.Argument(metavar="KEY=VALUE...", autocompletion=completion.assignments)
    ],
    save: Annotated[bool, typer.Option("--save", help="Write them to their files too.")] = False,
    as_json: Json = False,
    remote: Remote = None,
) -> None:
    """Change settings while the daemon runs: all of them, or none."""
    values = pairs(assignments, "grip.squeeze=4.5")
    now = client_for(remote).set(values, save).flat()
    _show({key: now[key] for key in values}, as_json)


def inject(
    kind: Annotated[
        str,
        typer.Argument(
            help="Such as silence, frozen or blocked.", autocompletion=completion.faults
        ),
    ],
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


def _go(place: Literal["home", "park"], remote: Path | None) -> None:
    from robotd.cli.launch import daemon_for

    with nullcontext(client_for(remote)) if remote else daemon_for(Path.cwd(), "arm", 0) as client:
        try:
            now = client.ask(place)
            while now.phase == "errand":
                time.sleep(0.1)
                now = client.status()
        except KeyboardInterrupt:
            now = client.stop()
        if now.phase != "idle":
            raise RobotdError(f"The arm did not get there. {now.message}")
        print(f"The arm is at its {place} pose, with torque {'on' if now.torque else 'off'}.")


def _show(values: dict[str, float], as_json: bool) -> None:
    lines = (f"{key} = {value}" for key, value in values.items())
    print(json.dumps(values) if as_json else "\n".join(lines))


def _line(frame: "Frame") -> str:
    joints = "".join(f"{value:8.1f}" for value in frame.state)
    head = f"{frame.seq:7} {frame.phase:10}{frame.driver:7}"
    return f"{head}{joints}  still {frame.still_s:.1f} s  {' '.join(frame.flags)}"
