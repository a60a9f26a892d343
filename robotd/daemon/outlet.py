"""Where frames and events leave the control process: the published stream and the recorder."""

from collections.abc import Sequence
from pathlib import Path

import zmq

from robotd.protocol import TICK_HZ
from robotd.protocol.endpoints import Endpoints, open_socket
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.recording.link import RecorderLink
from robotd.vision.pictures import Picture


class Outlet:
    def __init__(self, endpoints: Endpoints, sessions: Path) -> None:
        self.recorder = RecorderLink(endpoints.address("recorder"), sessions)
        self._sessions = sessions
        self._run: Path | None = None
        self._stream = open_socket(zmq.PUB)
        self._stream.sndhwm = 2 * TICK_HZ  # then a slow reader loses frames
        self._stream.bind(endpoints.address("stream"))

    def begin(self, header: RunHeader) -> None:
        self._run = self._sessions / header.session.name / f"run-{header.run:03}.mcap"
        self.recorder.send(self._run, "/run", header.model_dump_json().encode())

    def frame(self, frame: Frame, pictures: Sequence[Picture]) -> None:
        self._send("frame", frame.model_dump_json().encode(), [each.jpeg for each in pictures])

    def event(self, event: Event) -> None:
        self._send("event", event.model_dump_json().encode(), [])

    def end(self) -> None:
        if self._run:
            self.recorder.send(self._run, "end")
        self._run = None

    def problem(self) -> str | None:
        return self.recorder.problem()

    def close(self) -> None:
        self.end()
        self.recorder.close()
        self._stream.close()

    def _send(self, topic: str, data: bytes, jpegs: list[bytes]) -> None:
        self._stream.send_multipart([topic.encode(), data, *jpegs], copy=False)
        if self._run:
            self.recorder.send(self._run, f"/{topic}", data, jpegs)
