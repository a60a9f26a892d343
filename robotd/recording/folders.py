"""Finding sessions and runs by the names that users give them."""

from pathlib import Path

from robotd.errors import RobotdError
from robotd.recording import run_file
from robotd.recording.recovery import recover


def session_names(sessions: Path) -> list[str]:
    return sorted(folder.name for folder in sessions.glob("*/") if any(folder.glob("run-*")))


def run_files(session: Path) -> list[Path]:
    return sorted(session.glob("run-*.mcap"), key=lambda path: (len(path.name), path.name))


def find_session(sessions: Path, given: str) -> Path:
    """By its name in sessions/, or by its path. A run that a dead daemon left open is closed."""
    for folder in (sessions / given, Path(given)):
        if any(folder.glob("run-*")):
            recover(folder)
            return folder
    names = ", ".join(session_names(sessions)) or "none"
    raise RobotdError(f"There is no session {given}. Sessions here: {names}.")


def split_run(given: str) -> tuple[str, int]:
    """SESSION/NUMBER, or the path of a run's file. The session may be empty."""
    session, _, name = given.rpartition("/")
    number = name.removeprefix("run-").removesuffix(".mcap")
    if not number.isdecimal() or len(number) > 9:
        raise RobotdError(f"There is no run {given}. Name its file, or write it as SESSION/NUMBER.")
    return session, int(number)


def find_run(sessions: Path, given: str) -> Path:
    for path in (Path(given), sessions / given):
        if path.is_file():
            return path
    session, number = split_run(given)
    if not session:
        raise RobotdError(f"Run {given} of which session? Write it as SESSION/NUMBER.")
    if not (path := run_file(folder := find_session(sessions, session), number)).is_file():
        raise RobotdError(f"{folder} has no run {number}. `robotd report` lists its runs.")
    return path
