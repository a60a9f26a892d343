"""The recorder process. It acknowledges a message only once that is on the disk.

In: index, the run's path, topic, JSON, then a frame's JPEGs. Out, at least every 0.4 s: the last
index saved, the bytes free, and a problem if there is one. Messages that it has already saved are
skipped, so they can be sent again.
"""

import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import zmq

from robotd import children
from robotd.protocol.sessions import Mark
from robotd.recording.marks import store_mark
from robotd.recording.recovery import finish_open_runs
from robotd.recording.writer import RunWriter

FLUSH_EVERY_S = 0.4


def record(socket: zmq.Socket[bytes], sessions: Path, dismissed: threading.Event) -> None:
    writer: RunWriter | None = None
    received, acknowledged, answered_at = b"0", b"0", 0.0
    while (pending := socket.poll(100)) or received != acknowledged or not dismissed.is_set():
        if pending:
            received, name, topic, data, *jpegs = socket.recv_multipart()
            path = Path(name.decode())
            if not writer and not path.exists() and topic != b"mark":
                writer = RunWriter(path)
            if topic == b"mark":
                store_mark(path, Mark.model_validate_json(data))
            elif writer and topic == b"end":
                writer.finish()
                writer = None
            elif writer and int(received) > writer.last_index:
                writer.write(int(received), topic.decode(), data, jpegs)
        if (pending and not writer) or time.monotonic() - answered_at > FLUSH_EVERY_S:
            if writer:
                writer.flush()
            acknowledged, answered_at = received, time.monotonic()
            sessions.mkdir(exist_ok=True)
            _answer(socket, acknowledged, shutil.disk_usage(sessions).free, "")
    if writer:  # the daemon died
        writer.finish(recovered=True)


def _answer(socket: zmq.Socket[bytes], index: bytes, free_bytes: int, problem: str) -> None:
    with suppress(zmq.Again):
        socket.send_multipart([index, b"%d" % free_bytes, problem.encode()], zmq.NOBLOCK)


def main(address: str, sessions: str, start: str) -> None:
    children.when_dismissed((dismissed := threading.Event()).set)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 500
        socket.bind(address)
        try:
            if start == "afresh":
                finish_open_runs(Path(sessions))
            record(socket, Path(sessions), dismissed)
        except OSError as error:
            socket.poll(1000)  # until the daemon has connected
            _answer(socket, b"0", 0, str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
