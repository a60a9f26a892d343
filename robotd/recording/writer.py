"""Writes one run as MCAP. Until it is whole, the file's name ends in .part."""

import json
import os
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from mcap.reader import NonSeekingReader
from mcap.writer import CompressionType, Writer
from mcap_protobuf.schema import register_schema
from pydantic import BaseModel

from robotd import __version__
from robotd.protocol import TICK_HZ, TICK_S
from robotd.protocol.checked import resolve
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.recording import CAMERA_TOPIC, DAMAGED, FORMAT, UNFINISHED
from robotd.recording.digest import Digester
from robotd.recording.reader import UNREADABLE, checksum

LESS_THAN_A_FRAME_BYTES = 16_000  # only indexes follow the last chunk
TOPICS: dict[str, type[BaseModel]] = {"/run": RunHeader, "/frame": Frame, "/event": Event}


class RunWriter:
    """Continues the run's .part file if there is one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last_index = -1
        self._part = path.with_name(path.name + UNFINISHED)
        self._channels: dict[str, int] = {}
        self._header = self._result = ""
        self._driven, self._digester = 0, Digester()
        self._wall_minus_t_ns: int | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{path.name}.new")
        try:
            self._open(fresh)
        finally:
            fresh.unlink(missing_ok=True)  # half a copy would keep a full disk full

    def _open(self, fresh: Path) -> None:
        self._file = fresh.open("wb")
        # Chunks end only at a flush, so a cut-off file holds whole frames. JPEG does not compress.
        self._mcap = Writer(self._file, chunk_size=2**40, compression=CompressionType.NONE)
        self._mcap.start(library=f"robotd {__version__}")
        intact = not self._part.exists() or self._salvage()
        self.flush()
        if not intact:
            shutil.copyfile(self._part, self.path.with_name(self.path.name + DAMAGED))
        _rename(fresh, self._part)

    def write(self, index: int, topic: str, data: bytes, jpegs: list[bytes]) -> None:
        content = json.loads(data)
        t_ns = round(content["t"] * 1e9)
        if self._wall_minus_t_ns is None:
            self._wall_minus_t_ns = time.time_ns() - t_ns
        now_ns = self._wall_minus_t_ns + t_ns
        for (name, age_s), jpeg in zip(content.get("cameras", {}).items(), jpegs, strict=True):
            image = CompressedImage(frame_id=name, format="jpeg", data=jpeg)
            image.timestamp.FromNanoseconds(now_ns - round(age_s * 1e9))
            self._add(CAMERA_TOPIC + name, index, now_ns, image.SerializeToString())
        self._add(topic, index, now_ns, data)

    def flush(self) -> None:
        self._mcap.flush()
        os.fsync(self._file.fileno())

    def finish(self, recovered: bool = False) -> None:
        """`recovered` marks a run whose daemon died before its end."""
        if self._header:
            known = RunResult.model_validate_json(self._result) if self._result else self._cut_off()
            result = known.model_copy(update={"recovered": recovered}).model_dump_json()
            digest = self._digester.digest()
            for name, jpeg in self._digester.pictures().items():
                self._mcap.add_attachment(
                    0, round(digest.started * 1e9), f"{name}.jpg", "image/jpeg", jpeg
                )
            summary = {"format": FORMAT, "run": self._header, "result": result}
            summary["digest"] = digest.model_dump_json()
            self._mcap.add_metadata("robotd", summary | {"crc": checksum(summary)})
        self._mcap.finish()
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()
        if self._header:
            _rename(self._part, self.path)
        else:  # cut off before its first message
            self._part.unlink()

    def _salvage(self) -> bool:
        """Copy the .part file as far as it can be read. True if that was all of it."""
        read_bytes = 0
        with self._part.open("rb") as file, suppress(*UNREADABLE):
            size = self._part.stat().st_size  # a damaged length would have it allocate 4 GB
            reader = NonSeekingReader(file, validate_crcs=True, record_size_limit=size)
            for _, channel, message in reader.iter_messages(log_time_order=False):
                self._add(channel.topic, message.sequence, message.log_time, message.data)
                read_bytes = file.tell()
                if channel.topic == "/frame" and message.sequence % TICK_HZ == 0:
                    self._mcap.flush()
            return True  # it lacked only its new name
        return self._part.stat().st_size - read_bytes < LESS_THAN_A_FRAME_BYTES

    def _add(self, topic: str, index: int, time_ns: int, data: bytes) -> None:
        if topic not in self._channels:
            self._channels[topic] = self._register(topic)
        self._mcap.add_message(self._channels[topic], time_ns, data, time_ns, index)
        self.last_index = index
        content = json.loads(data) if topic in TOPICS else {}
        self._digester.take(topic, time_ns, data, content)
        if topic in TOPICS:
            self._wall_minus_t_ns = time_ns - round(content["t"] * 1e9)
            if topic == "/run":
                self._header = data.decode()
            elif topic == "/frame":
                self._driven += content["driver"] == "policy" and "waiting" not in content["flags"]
            elif content["kind"] in ("verdict", "result"):
                self._result = json.dumps(content["data"])

    def _register(self, topic: str) -> int:
        if model := TOPICS.get(topic):
            schema = self._mcap.register_schema(
                f"robotd.{model.__name__}", "jsonschema", _schema(model)
            )
            return self._mcap.register_channel(topic, "json", schema)
        return self._mcap.register_channel(
            topic, "protobuf", register_schema(self._mcap, CompressedImage)
        )

    def _cut_off(self) -> RunResult:
        header = RunHeader.model_validate_json(self._header)
        return RunResult(
            run=header.run,
            policy=header.policy.name,
            scripted=header.policy.scripted,
            twin=header.twin,
            outcome="aborted",
            finished_by=None,
            seconds=round(self._driven * TICK_S, 3),
            hover_s=0.0,
            score=None,
            waited_s=0.0,
            interrupted=True,
            reason="The daemon ended in mid-run; this is what had reached the disk.",
        )


def _rename(old: Path, new: Path) -> None:
    """So that a power cut cannot undo it."""
    old.replace(new)
    folder = os.open(new.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@cache
def _schema(model: type[BaseModel]) -> bytes:
    root = model.model_json_schema()
    return json.dumps(_plain(root, root)).encode()


def _plain(node: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """Only types and members, so that a viewer need not follow references or unions."""
    node = resolve(node, root)
    plain = {"type": node["type"]}
    if node["type"] == "array":
        plain["items"] = _plain(node.get("items") or node["prefixItems"][0], root)
    if node["type"] == "object":
        members = node.get("properties", {}).items()
        plain["properties"] = {name: _plain(member, root) for name, member in members}
    return plain
