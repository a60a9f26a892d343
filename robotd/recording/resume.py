"""What an interrupted session was asked to do, and how far it got."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from robotd.errors import RobotdError
from robotd.protocol.frames import RunHeader
from robotd.protocol.sessions import COUNTED, Progress
from robotd.recording.reader import read_frames, read_header, read_result


def read_progress(folder: Path, last_run: int) -> tuple[RunHeader, Progress]:
    """A run that cannot be read is repeated."""
    counted: Counter[str] = Counter()
    whole = []
    for path in sorted(folder.glob("run-*.mcap")):
        with suppress(RobotdError):
            result = read_result(path)
            counted[result.policy] += result.outcome in COUNTED
            whole.append(path)
    if not whole:
        raise RobotdError(f"{folder} holds no run that can be read. Choose another --session.")
    first = next((frame for path in whole for frame in read_frames(path)), None)
    fields = {"last_run": last_run, "counted": counted, "home": first and first.action}
    header = read_header(whole[0])
    return header, Progress.model_validate(fields | {"chunk_mode": header.chunk_mode})
