"""Finishing the runs that a dead daemon left open."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from robotd.errors import RobotdError
from robotd.recording import UNFINISHED


def claim(sessions: Path, wait_s: float) -> int:
    """A descriptor that locks the folder. A daemon shares its own with its recorders, so the lock
    stands for as long as any of them may write.
    """
    try:
        sessions.mkdir(exist_ok=True)
        folder = os.open(sessions, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise RobotdError(f"Cannot record into {sessions}: {error.strerror}.") from None
    for _ in range(round(wait_s / 0.05) + 1):
        with suppress(BlockingIOError):
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return folder
        time.sleep(0.05)
    os.close(folder)
    raise RobotdError(f"Another robotd still writes into {sessions}. End it and try again.")


def finish_open_runs(sessions: Path) -> None:
    """For whoever has claimed the folder."""
    for part in list(sessions.glob(f"*/run-*.mcap{UNFINISHED}")):
        from robotd.recording.writer import RunWriter

        if not part.with_suffix("").exists():
            RunWriter(part.with_suffix("")).finish(recovered=True)


def recover(session: Path) -> None:
    """Does nothing while a daemon runs, which sees to it itself, or in a read-only folder."""
    if any(session.glob(f"run-*{UNFINISHED}")):
        with suppress(RobotdError, OSError):
            folder = claim(sessions := session.resolve().parent, wait_s=1.5)
            try:
                finish_open_runs(sessions)
            finally:
                os.close(folder)
