"""The recorder process. It acknowledges a message only once that is on the disk.

In: index, the run's path, topic, JSON, then a frame's JPEGs. Out: the last index saved, and a
problem if there is one. Messages that it has already saved are skipped, so they can be sent again.
"""

import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import zmq

from robotd import children
from robotd.recording import UNFINISHED
from robotd.recording.writer import RunWriter

FLUSH_EVERY_S = 0.4


def record(socket: zmq.Socket[bytes], dismissed: threading.Event) -> None:
    writer: RunWriter | None = None
    received, acknowledged, flushed_at = b"", b"", time.monotonic()
    while (pending := socket.poll(100)) or received != acknowledged or not dismissed.is_set():
        if pending:
            received, name, topic, data, *jpegs = socket.recv_multipart()
            path = Path(name.decode())
            if not writer and not path.exists():
                writer = RunWriter(path)
            if writer and topic == b"end":
                writer.finish()
                writer = None
            elif writer and int(received) > writer.last_index:
                writer.write(int(received), topic.decode(), data, jpegs)
        due = not writer or time.monotonic() - flushed_at > FLUSH_EVERY_S
        if received != acknowledged and due:
            if writer:
                writer.flush()
            acknowledged, flushed_at = received, time.monotonic()
            _answer(socket, acknowledged, "")
    if writer:  # the daemon died
        writer.finish()


def _answer(socket: zmq.Socket[bytes], index: bytes, problem: str) -> None:
    with suppress(zmq.Again):
        socket.send_multipart([index, problem.encode()], zmq.NOBLOCK)


def main(address: str, recover_in: str | None = None) -> None:
    children.when_dismissed((dismissed := threading.Event()).set)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 500
        socket.bind(address)
        try:
            for part in Path(recover_in).glob(f"*/*.mcap{UNFINISHED}") if recover_in else []:
                RunWriter(part.with_suffix("")).finish()
            record(socket, dismissed)
        except OSError as error:
            socket.poll(1000)  # until the daemon has connected
            _answer(socket, b"-1", str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
