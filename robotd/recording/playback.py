"""A recorded run, in the form in which the daemon's decisions first met it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage

from robotd.arm.calibration import Calibration
from robotd.arm.geometry import Geometry
from robotd.control.judge import Judge
from robotd.motion.driver import Senses
from robotd.protocol.checked import check
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.protocol.settings import Settings
from robotd.recording import CAMERA_TOPIC
from robotd.recording.reader import opened, read_header, read_result
from robotd.workspace.rig import Rig


@dataclass(frozen=True)
class Recording:
    """All of a run but its pictures."""

    path: Path
    header: RunHeader
    result: RunResult
    frames: list[Frame]
    events: list[Event]

    @classmethod
    def read(cls, path: Path) -> "Recording":
        header, result, frames, events = read_header(path), read_result(path), [], []
        with opened(path) as reader:
            for _, channel, message in reader.iter_messages(["/frame", "/event"]):
                if channel.topic == "/frame":
                    frames.append(Frame.model_validate_json(message.data))
                else:
                    events.append(Event.model_validate_json(message.data))
        return cls(path, header, result, frames, events)

    @cached_property
    def calibration(self) -> Calibration:
        return check(Calibration, self.header.calibration, f"The calibration in {self.path}")

    @cached_property
    def rig(self) -> Rig | None:
        table = self.header.table
        return check(Rig, table, f"The table calibration in {self.path}") if table else None

    def judge(self) -> Judge:
        """A fresh one, for the arm and table of this run."""
        rig = self.rig
        geometry = Geometry(self.calibration, rig.mounting if rig else None)
        return Judge(geometry, rig.tube if rig else None)

    def policy_turn(self) -> Iterator[tuple[Senses, bool]]:
        """From the second frame on: what the tick sensed, and whether the tick before it waited.

        The last is the tick of the verdict, which already has another driver.
        """
        settings = self.header.settings
        changes = {event.seq: event.data for event in self.events if event.kind == "settings"}
        for before, frame in pairwise(self.frames):
            if before.driver != "policy":
                return
            if frame.seq in changes:
                settings = check(Settings, changes[frame.seq], f"The settings in {self.path}")
            state, action = np.array(frame.state), np.array(before.action)
            holding = "holding" in frame.flags
            senses = Senses(frame.seq, frame.t, state, action, holding, {}, None, settings)
            yield senses, "waiting" in before.flags


def read_pictures(
    path: Path, cameras: Collection[str] | None = None, span_s: tuple[float, float] | None = None
) -> Iterator[dict[str, bytes]]:
    """For each frame, the JPEGs that it has, by camera. `span_s` counts from the first frame."""
    topics = None if cameras is None else ["/frame", *(CAMERA_TOPIC + name for name in cameras)]
    pictures: dict[str, bytes] = {}
    with opened(path) as reader:
        start = end = None
        if span_s and (summary := reader.get_summary()) and summary.statistics:
            start, end = (summary.statistics.message_start_time + round(s * 1e9) for s in span_s)
        # A frame's pictures have its time and come before it. In the file's order instead of by
        # time, the library would read the whole run before it yields anything.
        for _, channel, message in reader.iter_messages(
            topics, starting_at=start, ending_before=end
        ):
            if channel.topic == "/frame":
                yield pictures
                pictures = {}
            elif channel.topic.startswith(CAMERA_TOPIC):
                name = channel.topic.removeprefix(CAMERA_TOPIC)
                pictures[name] = CompressedImage.FromString(message.data).data
