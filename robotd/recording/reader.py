"""Reads finished runs."""

import struct
from collections.abc import Iterator
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import make_reader

from robotd.errors import RobotdError
from robotd.protocol.frames import Event, Frame
from robotd.protocol.sessions import RunResult
from robotd.recording import FORMAT


def read_result(path: Path) -> RunResult:
    """From the file's index, so the size of the run does not matter."""
    try:
        with path.open("rb") as file:
            records = {record.name: record.metadata for record in make_reader(file).iter_metadata()}
        if (found := records["robotd"]["format"]) != FORMAT:
            raise RobotdError(f"{path} has format {found:.20}, from a newer robotd. Upgrade.")
        return RunResult.model_validate_json(records["robotd"]["result"])
    except (OSError, McapError, struct.error, KeyError, ValueError, OverflowError) as error:
        raise RobotdError(f"{path} is not a whole robotd run ({type(error).__name__}).") from None


def read_frames(path: Path) -> Iterator[Frame]:
    return (Frame.model_validate_json(data) for data in _messages(path, "/frame"))


def read_events(path: Path) -> Iterator[Event]:
    return (Event.model_validate_json(data) for data in _messages(path, "/event"))


def _messages(path: Path, topic: str) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (message.data for _, _, message in make_reader(file).iter_messages([topic]))
