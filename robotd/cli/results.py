"""Commands that report on sessions, compare them and correct their verdicts."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from robotd.cli import completion
from robotd.cli.options import Json, Remote, client_for
from robotd.errors import RobotdError

SESSIONS = Path("sessions")


def report(
    session: Annotated[
        str,
        typer.Argument(
            help="A name in sessions/, or a folder.", autocompletion=completion.sessions
        ),
    ],
    as_json: Json = False,
    csv: Annotated[Path | None, typer.Option(help="Write the runs to this file, or to -.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page with plots and pictures.")] = None,
) -> None:
    """Show a session's results."""
    from robotd.evaluation.report import build_report
    from robotd.evaluation.results import Results
    from robotd.recording.folders import find_session

    for path, suffix in ((csv, ".csv"), (html, ".html")):
        if path and path.exists() and path.suffix.lower() != suffix:
            raise RobotdError(f"{path} exists and is no {suffix} file. Choose another name.")
    printed = [path for path in (csv, html) if str(path) == "-"]
    if len(printed) + as_json > 1:
        raise RobotdError("Only one format can go to standard output.")
    results = Results.read(find_session(SESSIONS, session), with_pictures=bool(html))
    built = build_report(results)
    if as_json:
        print(built.model_dump_json())
    elif not printed:
        from robotd.cli.tables import show_report

        show_report(built)
    if csv:
        from robotd.evaluation.sheet import sheet

        _deliver(sheet(built), csv)
    if html:
        from robotd.evaluation.page import page

        _deliver(page(built, results), html)


def compare(
    sides: Annotated[
        list[str],
        typer.Argument(
            metavar="A [B]",
            help="Sessions, SESSION:POLICY, or counts like 11/50.",
            autocompletion=completion.sessions,
        ),
    ],
    as_json: Json = False,
) -> None:
    """Say whether one success rate is really higher than another.

    A session of two policies needs no B.
    """
    from robotd.evaluation import compare, wording
    from robotd.evaluation.sides import find_sides

    comparison = compare.compare(*find_sides(SESSIONS, sides))
    print(comparison.model_dump_json() if as_json else "\n".join(wording.told(comparison)))


def mark(
    verdict: Annotated[
        str,
        typer.Argument(
            help="success, failure, void, rescued, unrescued, or the last stage.",
            autocompletion=completion.verdicts,
        ),
    ],
    run: Annotated[
        str | None, typer.Argument(metavar="[SESSION/RUN]", help="The latest, if left out.")
    ] = None,
    note: Annotated[str, typer.Option(help="Kept with the mark.")] = "",
    remote: Remote = None,
) -> None:
    """Give or correct a run's verdict. The original is kept."""
    session, number = "", None
    if run:
        from robotd.recording.folders import split_run

        verdict, run = (run, verdict) if "/" in verdict and "/" not in run else (verdict, run)
        session, number = split_run(run)
    client_for(remote).mark(verdict, number, session or None, note)
    print(f"Marked {f'run {number}' if number else 'the latest run'}: {verdict}.")


def _deliver(text: str, path: Path) -> None:
    from robotd.workspace.files import write

    if str(path) == "-":
        sys.stdout.write(text)
        return
    write(path, text)
    print(f"Wrote {path}.", file=sys.stderr)
