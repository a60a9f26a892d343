"""The `robotd` command. Only the one that is called is built and imports what it needs."""

import gc
import os
import sys
from collections.abc import Callable, Iterable

import typer

from robotd.cli import access, bench, datasets, operate, results, sessions, setup
from robotd.errors import RobotdError

COMMANDS: dict[str, Callable[..., None] | typer.Typer] = {
    "demo": sessions.demo,
    "run": sessions.run,
    "eval": sessions.evaluate,
    "sweep": sessions.sweep,
    "report": results.report,
    "compare": results.compare,
    "mark": results.mark,
    "console": operate.console,
    "status": operate.status,
    "stop": operate.stop,
    "resume": operate.resume,
    "takeover": operate.takeover,
    "home": operate.home,
    "park": operate.park,
    "watch": operate.watch,
    "get": operate.get,
    "set": operate.change,
    "inject": operate.inject,
    "init": setup.init,
    "doctor": setup.doctor,
    "calibrate": setup.calibrate,
    "service": setup.service,
    "replay": datasets.replay,
    "policy": setup.policy,
    "access": access.app,
    "bench": bench.app,
    "dataset": datasets.app,
}


def assemble(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        help="Evaluate policies on an SO-101 arm, rescue their stalls and record every frame. "
        "Commands act on the workspace in the current folder.",
        callback=lambda: None,  # or a single command would lose its name
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        if isinstance(command := COMMANDS[name], typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # Looking for pydantic's plugins reads every installed package, and they are for telemetry.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        assemble(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)(prog_name="robotd")
    except (RobotdError, OSError) as error:
        sys.exit(f"robotd: {error}")
    finally:
        gc.freeze()  # the last collection would take a tenth of a short command's time
