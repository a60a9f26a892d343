"""Reads finished runs."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import McapReader, SeekingReader

from robotd.errors import RobotdError
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.recording import FORMAT

UNREADABLE = (McapError, struct.error, KeyError, ValueError, OverflowError)


@contextmanager
def opened(path: Path) -> Iterator[McapReader]:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # a damaged length would have it allocate 4 GB
            yield SeekingReader(file, validate_crcs=True, record_size_limit=size)
    except (OSError, *UNREADABLE) as error:
        raise RobotdError(f"{path} is not a whole robotd run ({type(error).__name__}).") from None


def read_result(path: Path) -> RunResult:
    with opened(path) as reader:
        return RunResult.model_validate_json(_summary(reader, path)["result"])


def read_header(path: Path) -> RunHeader:
    with opened(path) as reader:
        return RunHeader.model_validate_json(_summary(reader, path)["run"])


def read_frames(path: Path) -> Iterator[Frame]:
    return (Frame.model_validate_json(data) for data in _messages(path, "/frame"))


def read_events(path: Path) -> Iterator[Event]:
    return (Event.model_validate_json(data) for data in _messages(path, "/event"))


def _summary(reader: McapReader, path: Path) -> dict[str, str]:
    """From the file's index, so the size of the run does not matter."""
    summary = {record.name: record.metadata for record in reader.iter_metadata()}["robotd"]
    if (found := summary["format"]) != FORMAT:
        raise RobotdError(f"{path} has format {found:.20}, from a newer robotd. Upgrade.")
    return summary


def _messages(path: Path, topic: str) -> Iterator[bytes]:
    with opened(path) as reader:
        yield from (message.data for _, _, message in reader.iter_messages([topic]))
