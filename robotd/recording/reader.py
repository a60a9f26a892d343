"""Reads finished runs."""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import McapReader, SeekingReader
from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.recording import FORMAT
from robotd.recording.marks import with_marks

UNREADABLE = (McapError, struct.error, KeyError, ValueError, OverflowError, MemoryError)


class Digest(BaseModel):
    started: float  # Unix time
    brightness: float | None  # of the overhead picture at the start, from 0 to 255
    warmth: float | None  # its red over its blue
    retuned: bool  # a setting changed before the result
    frames: int
    mean_interval_ms: float
    p99_interval_ms: float
    worst_interval_ms: float
    flagged: dict[str, int]


@dataclass(frozen=True)
class Overview:
    header: RunHeader
    result: RunResult
    digest: Digest
    pictures: dict[str, bytes]  # small JPEGs by MOMENT/CAMERA


@contextmanager
def opened(path: Path) -> Iterator[McapReader]:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # a damaged length would have it allocate 4 GB
            yield SeekingReader(file, validate_crcs=True, record_size_limit=size)
    except (OSError, *UNREADABLE) as error:
        raise RobotdError(f"{path} is not a whole robotd run ({type(error).__name__}).") from None


def read_result(path: Path) -> RunResult:
    """With the operator's marks."""
    with opened(path) as reader:
        return with_marks(RunResult.model_validate_json(_summary(reader, path)["result"]), path)


def read_overview(path: Path, with_pictures: bool) -> Overview:
    with opened(path) as reader:
        summary = _summary(reader, path)
        header = RunHeader.model_validate_json(summary["run"])
        result = with_marks(RunResult.model_validate_json(summary["result"]), path)
        if "digest" not in summary:
            return Overview(header, result, *_digested(reader))
        attached = reader.iter_attachments() if with_pictures else []
        pictures = {each.name.removesuffix(".jpg"): each.data for each in attached}
        return Overview(header, result, Digest.model_validate_json(summary["digest"]), pictures)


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
    if "crc" in summary and summary["crc"] != checksum(summary):
        raise RobotdError(f"{path} is not a whole robotd run (its result fails its CRC).")
    return summary


def checksum(summary: dict[str, str]) -> str:
    """MCAP has none for metadata."""
    return str(
        zlib.crc32("".join(summary.get(key, "") for key in ("run", "result", "digest")).encode())
    )


def _digested(reader: McapReader) -> tuple[Digest, dict[str, bytes]]:
    """A run that was stored without its digest has to be read whole."""
    from robotd.recording.digest import Digester

    digester = Digester()
    for _, channel, message in reader.iter_messages():
        content = json.loads(message.data) if channel.message_encoding == "json" else {}
        digester.take(channel.topic, message.log_time, message.data, content)
    return digester.digest(), digester.pictures()


def _messages(path: Path, topic: str) -> Iterator[bytes]:
    with opened(path) as reader:
        yield from (message.data for _, _, message in reader.iter_messages([topic]))
