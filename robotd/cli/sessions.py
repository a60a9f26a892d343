"""Commands that start the daemon, run sessions and report on them."""

import sys
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from robotd.cli.operate import Json
from robotd.errors import RobotdError

Mode = Literal["arm", "twin", "lockstep"]
Runs = Annotated[int, typer.Option(help="Runs for each policy.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the tube's poses, the order and the twin.")]
Name = Annotated[str | None, typer.Option("--session", help="Its folder in sessions/.")]
Twin = Annotated[bool, typer.Option("--twin", help="Use the simulated arm.")]


def demo(
    runs: Runs = 3,
    seed: Seed = 1,  # its first three runs show an empty grip, a success and a stall
    fast: Annotated[bool, typer.Option("--fast", help="Lockstep: quick and repeatable.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Run a session of the scripted practice policy on the twin."""
    mode: Mode = "lockstep" if fast else "twin"
    _session(["practice"], name or _fresh_name("demo"), mode, as_json, runs=runs, seed=seed)


def run(twin: Twin = False, seed: Seed = 0) -> None:
    """Run the daemon in the foreground. It holds the arm until it is given a session."""
    from robotd.daemon.main import serve

    print(serve(Path.cwd(), seed if twin else None))


def evaluate(
    policies: Annotated[list[str], typer.Argument(help="Names in policies/, or `practice`.")],
    runs: Runs = 10,
    name: Name = None,
    timeout: Annotated[float, typer.Option(help="Seconds of driving for each run.")] = 30.0,
    rescue: Annotated[bool, typer.Option(help="Let the expert finish failed runs.")] = True,
    twin: Twin = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Evaluate policies. Starts a daemon for the session if none runs."""
    mode: Mode = "twin" if twin else "arm"
    options = {"runs": runs, "seed": seed, "timeout_s": timeout, "rescue": rescue}
    _session(policies, name or _fresh_name("eval"), mode, as_json, **options)


def report(
    session: Annotated[str, typer.Argument(help="A name in sessions/, or a folder.")],
    as_json: Json = False,
) -> None:
    """Show a session's results."""
    from robotd.cli.tables import show_report
    from robotd.evaluation.report import build_report, find_session

    show_report(build_report(find_session(Path("sessions"), session)), as_json)


def _session(policies: list[str], name: str, mode: Mode, as_json: bool, **options: object) -> None:
    from robotd.cli.launch import daemon_for
    from robotd.protocol.checked import check
    from robotd.protocol.sessions import SessionSpec
    from robotd.workspace.config import Workspace

    workspace = Workspace(Path.cwd())
    specs = [workspace.policy(policy) for policy in policies]
    fields = {"name": name, "policies": specs, "attended": sys.stdin.isatty(), **options}
    spec = check(SessionSpec, fields, "Cannot start the session")
    workspace.require_unused(spec.name)  # before the arm is touched
    with daemon_for(workspace.root, mode, spec.seed) as client:
        from robotd.cli.progress import follow

        error = follow(client, spec)
    if any((workspace.sessions / spec.name).glob("run-*")):
        report(spec.name, as_json)
    if error:
        raise RobotdError(error)


def _fresh_name(prefix: str) -> str:
    return time.strftime(f"{prefix}-%Y%m%d-%H%M%S")
