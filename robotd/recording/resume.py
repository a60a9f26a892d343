"""What an interrupted session was asked to do, and how far it got."""

from contextlib import suppress
from pathlib import Path

from robotd.control.tally import Tally
from robotd.errors import RobotdError
from robotd.protocol.frames import RunHeader
from robotd.protocol.sessions import Progress
from robotd.recording.folders import run_files
from robotd.recording.reader import read_frames, read_header, read_result


def read_progress(folder: Path, last_run: int) -> tuple[RunHeader, Progress]:
    """A run that cannot be read is repeated."""
    whole = {}
    for path in run_files(folder):
        with suppress(RobotdError):
            whole[path] = read_result(path)
    if not whole:
        raise RobotdError(f"{folder} holds no run that can be read. Choose another --session.")
    first = next((frame for path in whole for frame in read_frames(path)), None)
    header = read_header(next(iter(whole)))
    record = Tally(header.session, {}, whole.values()).record
    fields = {"last_run": last_run, "record": record, "home": first and first.action}
    return header, Progress.model_validate(fields | {"chunk_mode": header.chunk_mode})
