"""Commands that measure."""

import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from robotd.cli import completion
from robotd.cli.options import Json

app = typer.Typer()
ROWS = {
    "rate_hz": "goals a second",
    "p50_interval_ms": "median interval, ms",
    "p99_interval_ms": "p99 interval, ms",
    "worst_interval_ms": "longest interval, ms",
    "first_goal_s": "first goal after, s",
    "control_mb": "control process, MB",
    "total_mb": "all processes, MB",
}


@app.callback(invoke_without_command=True)
def loop(
    context: typer.Context,
    policy: Annotated[
        str | None,
        typer.Option(
            help="A name in policies/.  [default: an untrained ACT]",
            autocompletion=completion.policies,
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(min=3, max=1800, help="Of driving, for each.")] = 30,
    as_json: Json = False,
) -> None:
    """Time the control loop on the twin, beside lerobot-rollout. It never moves a real arm."""
    if context.invoked_subcommand:
        return
    from robotd.bench.loop import measure
    from robotd.workspace.config import Workspace

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # wind down as for Ctrl-C
    found = measure(Workspace(Path.cwd()), policy, seconds, partial(print, file=sys.stderr))
    if as_json:
        print(found.model_dump_json())
        return
    print(f"At the twin's servos, with {found.policy}:\n")
    print(f"{'':22}", *(f"{name:>{max(8, len(name))}}" for name in found.programs), sep="  ")
    for key, label in ROWS.items():
        cells = (f"{dict(it)[key]:{max(8, len(name))},}" for name, it in found.programs.items())
        print(f"{label:22}", *cells, sep="  ")
    print(*found.notes, sep="\n")


@app.command()
def inference(
    policy: Annotated[
        str, typer.Argument(help="A SmolVLA in policies/.", autocompletion=completion.policies)
    ],
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Chunks for each.")] = 6,
    as_json: Json = False,
) -> None:
    """Time a chunk in stock LeRobot and in robotd, in turn, and compare their actions."""
    from robotd.extras import require
    from robotd.setup.camera_checks import watch_cameras
    from robotd.setup.policy import on_its_own
    from robotd.workspace.config import Workspace

    require("inference")
    load, checkpoint = on_its_own(workspace := Workspace(Path.cwd()), policy)
    seen = watch_cameras(workspace)
    load.jpegs = {name: each.picture.jpeg for name, each in seen.items() if each.picture}
    from robotd.bench.inference import measure

    found = measure(load, checkpoint, rounds)
    errors = ", ".join(f"{what} {error:.3g}" for what, error in found.errors.items())
    print(
        found.model_dump_json()
        if as_json
        else f"Engine {found.engine.name} on {found.device}. {found.engine.note}\n"
        f"A chunk takes {found.robotd_s:.3f} s, and {found.stock_s:.3f} s in stock LeRobot: "
        f"{found.ratio:.2f} times as fast.\nLargest errors from stock in float32: {errors}."
    )
