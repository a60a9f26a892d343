"""Reads finished runs."""

import struct
from collections.abc import Iterator
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import SeekingReader, make_reader
from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.recording import FORMAT

UNREADABLE = (McapError, struct.error, KeyError, ValueError, OverflowError)


def read_result(path: Path) -> RunResult:
    return _record(path, "result", RunResult)


def read_header(path: Path) -> RunHeader:
    return _record(path, "run", RunHeader)


def _record[T: BaseModel](path: Path, key: str, model: type[T]) -> T:
    """From the file's index, so the size of the run does not matter."""
    try:
        with path.open("rb") as file:
            reader = SeekingReader(file, record_size_limit=path.stat().st_size)
            records = {record.name: record.metadata for record in reader.iter_metadata()}
        if (found := records["robotd"]["format"]) != FORMAT:
            raise RobotdError(f"{path} has format {found:.20}, from a newer robotd. Upgrade.")
        return model.model_validate_json(records["robotd"][key])
    except (OSError, *UNREADABLE) as error:
        raise RobotdError(f"{path} is not a whole robotd run ({type(error).__name__}).") from None


def read_frames(path: Path) -> Iterator[Frame]:
    return (Frame.model_validate_json(data) for data in _messages(path, "/frame"))


def read_events(path: Path) -> Iterator[Event]:
    return (Event.model_validate_json(data) for data in _messages(path, "/event"))


def _messages(path: Path, topic: str) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (message.data for _, _, message in make_reader(file).iter_messages([topic]))
