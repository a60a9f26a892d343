"""Marking a run that no daemon has in hand."""

import time
from collections.abc import Mapping
from pathlib import Path

from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.protocol.commands import SessionStatus
from robotd.protocol.marks import marked, understood
from robotd.protocol.sessions import Mark
from robotd.recording.folders import find_run
from robotd.recording.marks import store_mark
from robotd.recording.reader import read_result


def mark_stored(
    sessions: Path,
    session: str,
    run: int | None,
    given: Mapping[str, str],
    live: SessionStatus | None,
) -> None:
    if run is None:
        raise RobotdError(f"Session {session} is not running. Say which of its runs to mark.")
    result = read_result(path := find_run(sessions, f"{session}/{run}"))
    fields = {
        "verdict": understood(given["verdict"], list(result.stages)),
        # Marks apply in the order of their times, whatever the clock has done since the last.
        "at": max([time.time(), *(mark.at + 0.001 for mark in result.marks)]),
        "blind": bool(live and live.blind),
    }
    marked(result, mark := check(Mark, {**given, **fields}, "Not marked"))
    store_mark(path, mark)
