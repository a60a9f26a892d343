"""Commands that start the daemon and run sessions."""

import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotd.cli import completion
from robotd.cli.options import SEEDS, Json, Seed, Twin, pairs
from robotd.cli.results import report
from robotd.errors import RobotdError

if TYPE_CHECKING:
    from robotd.protocol.sessions import PolicySpec

Name = Annotated[
    str | None,
    typer.Option("--session", help="Its folder in sessions/.", autocompletion=completion.sessions),
]
Fast = Annotated[bool, typer.Option("--fast", help="The twin in lockstep: quick and repeatable.")]


def demo(
    runs: Annotated[int, typer.Option(help="How many.")] = 3,
    seed: Seed = 1,  # its first three runs show an empty grip, a success and a stall
    fast: Fast = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Run a session of the scripted practice policy on the twin, with the console."""
    from robotd.cli.launch import console_beside

    name, options = name or _fresh_name("demo"), {"runs": runs, "seed": seed}
    with nullcontext() if fast else console_beside(Path.cwd()):
        _session(_named(["practice"]), name, options, True, fast, as_json)
    print("`robotd console` plays the runs back.", file=sys.stderr)


def run(twin: Twin = False, seed: Seed = 0) -> None:
    """Run the daemon in the foreground. It holds the arm until it is given a session."""
    from robotd.daemon.main import serve

    print(serve(Path.cwd(), seed if twin else None))


def evaluate(
    policies: Annotated[
        list[str] | None,
        typer.Argument(
            help="Names in policies/, `practice` or `expert`.", autocompletion=completion.policies
        ),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Runs for each policy.  [default: 10]")] = None,
    name: Name = None,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds of driving for each run.  [default: 30]")
    ] = None,
    rescue: Annotated[
        bool | None, typer.Option(help="Let the expert finish failed runs.  [default: rescue]")
    ] = None,
    blind: Annotated[
        bool | None, typer.Option(help="Hide who drives.  [default: with several policies]")
    ] = None,
    stop_early: Annotated[
        bool, typer.Option("--stop-early", help="End once one of two policies is clearly better.")
    ] = False,
    stages: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Of another task, which you then grade.")
    ] = None,
    attended: Annotated[
        bool | None, typer.Option(help="Someone can resume it.  [default: at a terminal]")
    ] = None,
    twin: Twin = False,
    fast: Fast = False,
    seed: Annotated[int | None, typer.Option(min=0, help=f"{SEEDS}  [default: 0]")] = None,
    as_json: Json = False,
) -> None:
    """Evaluate policies, or with --session alone continue an interrupted session.

    Several are interleaved on the same tube poses. Starts a daemon for the session if none runs.
    """
    options = {
        "runs": runs,
        "seed": seed,
        "timeout_s": timeout,
        "rescue": rescue,
        "blind": blind,
        "stop_early": stop_early,
        "stages": None if stages is None else stages.strip(", ").split(","),
        "attended": attended,
    }
    given = {key: value for key, value in options.items() if value is not None}
    _session(_named(policies or []), name or _fresh_name("eval"), given, twin, fast, as_json)


def sweep(
    assignments: Annotated[
        list[str],
        typer.Argument(metavar="KEY=VALUE,VALUE...", autocompletion=completion.assignments),
    ],
    runs: Annotated[int, typer.Option(help="For each value.")] = 10,
    name: Name = None,
    twin: Twin = False,
    fast: Fast = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run the expert alone with each value of a grip setting, in turn, and plot its hold rate."""
    from robotd.cli.plan import sweep_arms

    arms, name = (
        sweep_arms(pairs(assignments, "grip.squeeze=1.5,4,8")),
        name or _fresh_name("sweep"),
    )
    options = {"runs": runs, "seed": seed, "blind": False}
    _session(arms, name, options, twin, fast, as_json, Path("sessions", name, "report.html"))


def _named(names: list[str]) -> list["PolicySpec"]:
    from robotd.workspace.config import Workspace

    return [Workspace(Path.cwd()).policy(name) for name in names]


def _session(
    policies: list["PolicySpec"],
    name: str,
    options: Mapping[str, object],
    twin: bool,
    fast: bool,
    as_json: bool,
    page: Path | None = None,
) -> None:
    from robotd.cli.launch import daemon_for
    from robotd.cli.plan import plan_session
    from robotd.workspace.config import Workspace

    workspace = Workspace(Path.cwd())
    plan = plan_session(workspace, name, policies, options, twin or fast)  # nothing has moved yet
    mode = "lockstep" if fast else "twin" if plan.twin else "arm"
    try:
        with daemon_for(workspace.root, mode, plan.spec.seed) as client:
            from robotd.cli.progress import follow

            error = follow(client, plan)
    except RobotdError as failure:
        error = str(failure)
    if workspace.last_run(name) > plan.progress.last_run:
        report(name, as_json, html=page)
        error = error and f"{error} To continue: robotd eval --session {name}"
    if error:
        raise RobotdError(error)


def _fresh_name(prefix: str) -> str:
    return time.strftime(f"{prefix}-%Y%m%d-%H%M%S")
