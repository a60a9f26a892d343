"""Reading the published stream."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import zmq

from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ
from robotd.protocol.commands import Command
from robotd.protocol.connection import Connection
from robotd.protocol.frames import Frame

if TYPE_CHECKING:
    from robotd.vision.pictures import Pixels

EVERY_QUEUE, NEWEST_QUEUE = 30 * TICK_HZ, 2 * TICK_HZ  # messages
MAY_BE_FULL = NEWEST_QUEUE // 2  # ZeroMQ gives a queue's room back only half at a time


@dataclass(frozen=True)
class Sample:
    frame: Frame
    jpegs: dict[str, bytes]  # by camera
    missed: int  # frames between the last sample and this one

    def image(self, camera: str) -> "Pixels":
        """Rows, columns, RGB."""
        import cv2

        from robotd.vision.pictures import decode

        if (pixels := decode(self.jpegs.get(camera, b""), cv2.IMREAD_COLOR_RGB)) is None:
            have = ", ".join(self.jpegs) or "none"
            raise RobotdError(f"This frame has no picture from {camera}. It has: {have}.")
        return pixels


def messages(daemon: Connection, topic: bytes, newest: bool = False) -> Generator[list[bytes]]:
    """Until the daemon ends."""
    daemon.send(Command(op="status"))  # a subscriber is never told that it was turned away
    while daemon.running():
        with daemon.socket(zmq.SUB, "stream", NEWEST_QUEUE if newest else EVERY_QUEUE) as stream:
            stream.subscribe(topic)
            while stream.poll(500) or daemon.running():
                waiting = 0
                while (newest or not waiting) and waiting < MAY_BE_FULL and stream.poll(0):
                    parts, waiting = stream.recv_multipart(), waiting + 1
                if waiting == MAY_BE_FULL:
                    break  # a full queue turned the newest away, so start again with an empty one
                if waiting:
                    yield parts[1:]


def samples(daemon: Connection, newest: bool) -> Generator[Sample]:
    last = None
    for data, *jpegs in messages(daemon, b"frame", newest):
        frame = Frame.model_validate_json(data)
        missed, last = 0 if last is None else max(0, frame.seq - last - 1), frame.seq
        yield Sample(frame, dict(zip(frame.cameras, jpegs, strict=True)), missed)
