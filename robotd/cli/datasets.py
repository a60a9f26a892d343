"""Commands for LeRobot datasets, and `replay`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from robotd.cli import completion
from robotd.cli.options import Json, pairs
from robotd.errors import RobotdError

app = typer.Typer(
    help="Build, inspect, trim and check LeRobot datasets.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[Path, typer.Argument(help="A LeRobot dataset, v2.1 or v3.0.")]
Out = Annotated[Path, typer.Option(help="A new folder for the result.")]


@app.command()
def build(
    sessions: Annotated[
        list[str],
        typer.Argument(help="Names in sessions/, or folders.", autocompletion=completion.sessions),
    ],
    out: Out,
    base: Annotated[Path | None, typer.Option(help="A dataset whose episodes come first.")] = None,
    grade: Annotated[Literal["v1", "v2"], typer.Option(help="How successes are copied.")] = "v2",
    whole: Annotated[bool, typer.Option("--whole", help="Export whole runs, uncurated.")] = False,
    units: Annotated[
        Literal["degrees", "range"] | None,
        typer.Option(help="Default: the base's or the policy's."),
    ] = None,
    camera: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=OURS", help="The dataset's camera NAME is the runs' OURS."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="Default: the policy's.")] = None,
    codec: Annotated[
        Literal["av1", "h264"] | None, typer.Option(help="Default: the base's, or av1.")
    ] = None,
    width: Annotated[
        int | None, typer.Option(min=64, help="Scale wider pictures down to this many pixels.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn sessions into the next training set."""
    from robotd.cli.work import long_work
    from robotd.recording.folders import find_session

    folders = [find_session(Path("sessions"), session) for session in sessions]
    cameras = pairs(camera or [], "--camera front=top")
    with long_work() as progress:
        from robotd.datasets.build import Options, build

        options = Options(base, grade, whole, units, cameras, task, codec, width)
        manifest = build(folders, out, options, progress)
    print(manifest.model_dump_json() if as_json else manifest.text())


@app.command()
def inspect(
    path: Folder,
    plot: Annotated[Path | None, typer.Option(help="Write the timeline: .png, .svg, .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Show how much of a dataset stands still. Needs no videos."""
    from robotd.extras import require

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise RobotdError(f"--plot is {plot}. End it in .png, .svg or .pdf.")
    require("datasets")
    from robotd.cli.inspection import describe
    from robotd.datasets.dataset import Dataset
    from robotd.datasets.inspection import inspect

    found = inspect(Dataset(path))
    if plot:
        from robotd.datasets import timeline

        timeline.plot(found, plot)
    print(found.model_dump_json() if as_json else describe(found, plot))


@app.command()
def trim(
    path: Folder,
    out: Out,
    control: Annotated[
        bool, typer.Option("--control", help="Cut as much, but at random places.")
    ] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="Of the control. Default: 0.")] = None,
    videos: Annotated[bool, typer.Option(help="Without, the result has no cameras.")] = True,
    as_json: Json = False,
) -> None:
    """Write a copy without the still runs of 1 s or more."""
    from robotd.cli.work import long_work

    if seed is not None and not control:
        raise RobotdError("--seed is for the random cut. Add --control, or drop --seed.")
    with long_work() as progress:
        from robotd.datasets.trim import trim

        manifest = trim(path, out, (seed or 0) if control else None, videos, progress)
    print(manifest.model_dump_json() if as_json else manifest.text())


@app.command()
def check(path: Folder, as_json: Json = False) -> None:
    """Check that tables and videos are whole and agree."""
    from robotd.cli.work import long_work

    with long_work() as progress:
        from robotd.datasets.check import check, require_none
        from robotd.datasets.dataset import Dataset

        problems = check(dataset := Dataset(path), progress)
    info = dataset.info
    if as_json:
        counts = {"episodes": info.total_episodes, "frames": info.total_frames}
        listed = [problem.model_dump() for problem in problems]
        print(json.dumps({"ok": not problems, **counts, "problems": listed}))
    remedy = "Restore those files, or delete the episodes with `lerobot-edit-dataset`."
    require_none(problems, f"{path} is not whole:", remedy * bool(info.total_episodes), shown=50)
    if not as_json:
        print(
            f"{path} is whole: {info.total_episodes} episodes, {info.total_frames:,} frames, "
            f"{len(info.videos)} cameras."
        )


def replay(
    run: Annotated[str, typer.Argument(help="A run's file, or SESSION/NUMBER.")],
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as watcher.band=5.")
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds of driving.")] = None,
    out: Annotated[Path | None, typer.Option(help="The .mp4. Default: in outputs/replay/.")] = None,
    video: Annotated[bool, typer.Option(help="Render the video.")] = True,
    as_json: Json = False,
) -> None:
    """Judge a recorded run again, with other settings, and render it as a video."""
    from robotd.cli.work import long_work
    from robotd.recording.folders import find_run
    from robotd.recording.playback import Recording
    from robotd.replay.rejudge import rejudge

    path = find_run(Path("sessions"), run)
    out = out or Path("outputs/replay") / f"{path.resolve().parent.name}-{path.stem}.mp4"
    if out.suffix.lower() != ".mp4":
        raise RobotdError(f"--out is {out}. End it in .mp4.")
    recording, changes = Recording.read(path), pairs(settings or [], "watcher.band=5")
    replayed, timers = rejudge(recording, dict(changes), timeout)
    if video:
        with long_work() as progress:
            from robotd.replay.overlay import render

            render(recording, replayed, timers, out, progress)
        replayed.video = out
    print(replayed.model_dump_json() if as_json else replayed.text())
