"""Marks on finished runs: one file each in the session's marks/, so a recording never changes."""

from contextlib import suppress
from pathlib import Path

from robotd.errors import RobotdError
from robotd.protocol.marks import marked, understood
from robotd.protocol.sessions import Mark, RunResult
from robotd.workspace.files import read, write


def store_mark(run: Path, mark: Mark) -> None:
    """Storing the same one again changes nothing."""
    write(_folder(run) / f"{mark.at:017.6f}.json", mark.model_dump_json(indent=1) + "\n")


def with_marks(result: RunResult, run: Path) -> RunResult:
    for file in sorted(_folder(run).glob("[0-9]*.json")):
        mark = read(Mark, file)
        understood(mark.verdict, list(result.stages))
        with suppress(RobotdError):  # a rescue, of a run that another mark has made no failure
            result = marked(result, mark)
    return result


def _folder(run: Path) -> Path:
    return run.parent / "marks" / run.stem
