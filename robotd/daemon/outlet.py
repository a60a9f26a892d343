"""Where frames and events leave the control process: the published stream and the recorder."""

from collections.abc import Sequence
from pathlib import Path

import zmq

from robotd.daemon.access import Access
from robotd.protocol import TICK_HZ
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import Mark, RunResult
from robotd.protocol.sockets import open_socket
from robotd.recording import run_file
from robotd.recording.link import RecorderLink
from robotd.vision.pictures import Picture
from robotd.workspace.config import Workspace

LAST_RESERVE_MB = 50  # here even an open run ends, while there is room to close it


class Outlet:
    def __init__(self, access: Access, workspace: Workspace) -> None:
        self._sessions, self._keep_free_mb = (
            workspace.sessions,
            workspace.config.recording.keep_free_mb,
        )
        self._run: Path | None = None
        self._blind = False
        self._stream = open_socket(zmq.PUB)
        self._stream.sndhwm = 2 * TICK_HZ  # then a slow reader loses frames
        self._stream.rcvhwm, self._stream.maxmsgsize = 8, 1024  # subscriptions, and handshakes
        access.listen(self._stream, "stream")
        self.recorder = RecorderLink(access.endpoints.address("recorder"), self._sessions)

    def begin(self, header: RunHeader) -> None:
        self._run = run_file(self._sessions / header.session.name, header.run)
        self._blind = header.session.blind
        self.recorder.send(self._run, "/run", header.model_dump_json().encode())

    def frame(self, frame: Frame, pictures: Sequence[Picture]) -> None:
        data = frame.model_dump_json().encode()
        self._send("frame", data, data, [each.jpeg for each in pictures])

    def event(self, event: Event) -> None:
        public = event
        if self._blind and event.kind in ("verdict", "result"):
            result = RunResult.model_validate(event.data).hidden()
            public = event.model_copy(update={"data": result.model_dump()})
        self._send("event", event.model_dump_json().encode(), public.model_dump_json().encode(), [])

    def mark(self, session: str, run: int, mark: Mark) -> None:
        path = run_file(self._sessions / session, run)
        self.recorder.send(path, "mark", mark.model_dump_json().encode())

    def end(self) -> None:
        if self._run:
            self.recorder.send(self._run, "end")
        self._run = None

    def poll(self) -> str | None:
        problem, free_mb = self.recorder.poll(), self.recorder.free_bytes // 1_000_000
        if not problem and free_mb < (LAST_RESERVE_MB if self._run else self._keep_free_mb):
            return (
                f"The disk is nearly full: {free_mb} MB are left, and a run needs "
                f"{self._keep_free_mb}. Make room in {self._sessions}."
            )
        return problem

    def close(self) -> None:
        self.end()
        self.recorder.close()
        self._stream.close()

    def _send(self, topic: str, data: bytes, public: bytes, jpegs: list[bytes]) -> None:
        self._stream.send_multipart([topic.encode(), public, *jpegs])
        if self._run:
            self.recorder.send(self._run, f"/{topic}", data, jpegs)
