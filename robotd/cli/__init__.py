"""The `robotd` command. Each command imports what it needs, so that `stop` starts quickly."""

import sys

import typer

from robotd.cli import access, bench, datasets, operate, results, sessions, setup
from robotd.errors import RobotdError

app = typer.Typer(
    help="Evaluate policies on an SO-101 arm, rescue their stalls and record every frame. "
    "Commands act on the workspace in the current folder.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(sessions.demo)
app.command()(sessions.run)
app.command("eval")(sessions.evaluate)
app.command()(sessions.sweep)
app.command()(results.report)
app.command()(results.compare)
app.command()(results.mark)
app.command()(operate.console)
app.command()(operate.status)
app.command()(operate.stop)
app.command()(operate.resume)
app.command()(operate.takeover)
app.command()(operate.home)
app.command()(operate.park)
app.command()(operate.watch)
app.command()(operate.get)
app.command("set")(operate.change)
app.command()(operate.inject)
app.command()(setup.init)
app.command()(setup.doctor)
app.command()(setup.calibrate)
app.add_typer(setup.policy, name="policy")
app.add_typer(access.app, name="access")
app.add_typer(bench.app, name="bench")
app.command()(datasets.replay)
app.add_typer(datasets.app, name="dataset")


def main() -> None:
    try:
        app(prog_name="robotd")
    except (RobotdError, OSError) as error:
        sys.exit(f"robotd: {error}")
