"""Commands that set a rig up."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from robotd.cli import completion
from robotd.cli.options import Json, Seed, Twin, pairs
from robotd.errors import RobotdError

policy = typer.Typer(help="Describe checkpoints to robotd.", no_args_is_help=True)
Span = Annotated[tuple[float, float] | None, typer.Option(metavar="FROM TO", help="In metres.")]
MARKS = {"ok": "ok     ", "note": "note   ", "problem": "PROBLEM"}


def init(
    port: Annotated[str | None, typer.Option(help="The follower's; found if left out.")] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="LeRobot's file; found if left out.")
    ] = None,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SOURCE", help="Asked for if left out.")
    ] = None,
) -> None:
    """Make this folder a workspace: find the arm, its calibration and the cameras.

    It only reads from the servos, and keeps whatever robotd.toml already says.
    """
    from robotd.cli import terminal
    from robotd.setup.init import initialise

    ask = terminal.choose if sys.stdin.isatty() else None
    cameras = pairs(camera or [], "top=/dev/video0")
    for line in initialise(Path.cwd(), port, calibration, cameras, ask, terminal.show):
        print(line, flush=True)


@policy.command("add")
def add_policy(
    words: Annotated[
        list[str], typer.Argument(metavar="[NAME] CHECKPOINT", help="A folder or a Hub id.")
    ],
    name: Annotated[str | None, typer.Option(help="The checkpoint's, if left out.")] = None,
    task: Annotated[str | None, typer.Option(help="The sentence it was trained with.")] = None,
    units: Annotated[str | None, typer.Option(help="degrees, or range for -100..100.")] = None,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="ITS=OURS", help="Where the names differ.")
    ] = None,
) -> None:
    """Check a checkpoint against this rig and write policies/NAME.toml."""
    from robotd.cli.terminal import choose
    from robotd.setup.policy import add
    from robotd.workspace.config import Workspace

    if len(words) > 2:
        raise RobotdError("Give one checkpoint, and before it a name if you like.")
    name, given = name or (words[0] if words[1:] else None), pairs(camera or [], "front=top")
    path = add(Workspace(Path.cwd()), words[-1], name, task, units, given, choose)
    print(f"{path.read_text()}\nWrote policies/{path.name}. Next: robotd eval {path.stem}")


@policy.command("serve")
def serve_policy(
    name: Annotated[
        str, typer.Argument(help="A name in policies/.", autocompletion=completion.policies)
    ],
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Whoever reaches it can use the policy.")
    ] = "127.0.0.1:7447",
) -> None:
    """Run LeRobot's policy server for a policy, so that another machine can drive the arm."""
    from robotd.setup.serving import serve
    from robotd.workspace.config import Workspace

    serve(Workspace(Path.cwd()), name, listen)


def doctor(as_json: Json = False) -> None:
    """Check the servos, calibration, cameras, disk and policies. Moves nothing."""
    from robotd.setup.doctor import examine

    findings = []
    for finding in examine(Path.cwd()):
        findings.append(finding)
        if not as_json:
            print(f"{MARKS[finding.level]} {finding.subject}: {finding.text}", flush=True)
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not problems, "findings": [f._asdict() for f in findings]}))
    if problems:
        raise RobotdError(f"Problems found: {problems}.")


def calibrate(
    camera: Annotated[str, typer.Option(help="The overhead one.")] = "top",
    x: Span = None,
    y: Span = None,
    twin: Twin = False,
    seed: Seed = 0,
) -> None:
    """Measure the poses, table, camera and tube for rescues. The arm moves by itself.

    --x and --y give the area in which the tube is laid: forward and left of the base.
    """
    from robotd.cli.terminal import Person
    from robotd.daemon.calibration import calibrate_arm, calibrate_twin
    from robotd.protocol.checked import check
    from robotd.workspace.config import Workspace
    from robotd.workspace.rig import USUAL_AREA, Area

    workspace = Workspace(Path.cwd())
    area = check(Area, {"x_m": x or USUAL_AREA.x_m, "y_m": y or USUAL_AREA.y_m}, "--x and --y")
    if twin:
        print(calibrate_twin(workspace, seed, area, Person().tell))
    elif sys.stdin.isatty():
        print(calibrate_arm(workspace, camera, area, Person()))
    else:
        raise RobotdError("Calibrating needs you at a terminal. To watch it first, add --twin.")


def service(folder: Annotated[Path, typer.Argument(help="Where to write them.")]) -> None:
    """Write the systemd units and udev rules for this installation. It installs nothing."""
    from robotd.setup.service import export

    print(*export(folder, Path.cwd()), sep="\n")
    print("Before you enable robotd.service, follow the manual's page on the service.")
