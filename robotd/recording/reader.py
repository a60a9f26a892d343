"""Reads finished runs."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import McapReader, make_reader

from robotd.errors import RobotdError
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.recording import FORMAT


@contextmanager
def opened(path: Path) -> Iterator[McapReader]:
    try:
        with path.open("rb") as file:
            yield make_reader(file, validate_crcs=True)
    except (OSError, McapError, struct.error, KeyError, ValueError, OverflowError) as error:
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
    with path.open("rb") as file:
        yield from (message.data for _, _, message in make_reader(file).iter_messages([topic]))
