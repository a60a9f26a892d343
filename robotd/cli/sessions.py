"""Commands that start the daemon, run sessions and report on them."""

import time
from pathlib import Path
from typing import Annotated

import typer

from robotd.cli.operate import Json
from robotd.errors import RobotdError

SEEDS = "Seeds the tube's poses, the order and the twin."
Seed = Annotated[int, typer.Option(min=0, help=SEEDS)]
Name = Annotated[str | None, typer.Option("--session", help="Its folder in sessions/.")]
Twin = Annotated[bool, typer.Option("--twin", help="Use the simulated arm.")]


def demo(
    runs: Annotated[int, typer.Option(help="How many.")] = 3,
    seed: Seed = 1,  # its first three runs show an empty grip, a success and a stall
    fast: Annotated[bool, typer.Option("--fast", help="Lockstep: quick and repeatable.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Run a session of the scripted practice policy on the twin."""
    options = {"runs": runs, "seed": seed}
    _session(["practice"], name or _fresh_name("demo"), options, True, fast, as_json)


def run(twin: Twin = False, seed: Seed = 0) -> None:
    """Run the daemon in the foreground. It holds the arm until it is given a session."""
    from robotd.daemon.main import serve

    print(serve(Path.cwd(), seed if twin else None))


def evaluate(
    policies: Annotated[
        list[str] | None, typer.Argument(help="Names in policies/, or `practice`.")
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Runs for each policy.  [default: 10]")] = None,
    name: Name = None,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds of driving for each run.  [default: 30]")
    ] = None,
    rescue: Annotated[
        bool | None, typer.Option(help="Let the expert finish failed runs.  [default: rescue]")
    ] = None,
    twin: Twin = False,
    seed: Annotated[int | None, typer.Option(min=0, help=f"{SEEDS}  [default: 0]")] = None,
    as_json: Json = False,
) -> None:
    """Evaluate policies, or with --session alone continue an interrupted session.

    Starts a daemon for the session if none runs.
    """
    options = {"runs": runs, "seed": seed, "timeout_s": timeout, "rescue": rescue}
    given = {key: value for key, value in options.items() if value is not None}
    _session(policies or [], name or _fresh_name("eval"), given, twin, False, as_json)


def report(
    session: Annotated[str, typer.Argument(help="A name in sessions/, or a folder.")],
    as_json: Json = False,
) -> None:
    """Show a session's results."""
    from robotd.cli.tables import show_report
    from robotd.evaluation.report import build_report, find_session

    show_report(build_report(find_session(Path("sessions"), session)), as_json)


def _session(
    policies: list[str],
    name: str,
    options: dict[str, int] | dict[str, float],
    twin: bool,
    fast: bool,
    as_json: bool,
) -> None:
    from robotd.cli.launch import daemon_for
    from robotd.cli.plan import plan_session
    from robotd.workspace.config import Workspace

    workspace = Workspace(Path.cwd())
    plan = plan_session(workspace, name, policies, options, twin)  # before the arm is touched
    mode = "lockstep" if fast else "twin" if plan.twin else "arm"
    try:
        with daemon_for(workspace.root, mode, plan.spec.seed) as client:
            from robotd.cli.progress import follow

            error = follow(client, plan)
    except RobotdError as failure:
        error = str(failure)
    if workspace.last_run(name) > plan.progress.last_run:
        report(name, as_json)
        error = error and f"{error} To continue: robotd eval --session {name}"
    if error:
        raise RobotdError(error)


def _fresh_name(prefix: str) -> str:
    return time.strftime(f"{prefix}-%Y%m%d-%H%M%S")
