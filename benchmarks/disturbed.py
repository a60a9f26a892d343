"""The goals' rhythm at the servos, and how soon a stop holds, while something misbehaves.

python -m benchmarks.disturbed
"""

import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import zmq

from benchmarks.live import Live
from robotd.errors import RobotdError
from robotd.protocol.endpoints import Endpoints

SECONDS = 15
FLOODS = [[b'{"op": "status"}'], [b"\xff{"], [b"[" * 60_000], [b"x" * 100_000], [b"x"] * 200]


def misbehave(endpoints):
    """Five floods of commands, one of subscriptions, and five subscribers that never read."""
    context, sockets = zmq.Context(), []
    for kind in [zmq.DEALER] * len(FLOODS) + [zmq.SUB] * 6:
        sockets.append(socket := context.socket(kind))
        socket.rcvhwm = socket.sndhwm = 10
        socket.connect(endpoints.address("commands" if kind == zmq.DEALER else "stream"))
    for socket in sockets[len(FLOODS) :]:
        socket.subscribe(b"")
    while True:
        for socket, parts in zip(sockets, FLOODS, strict=False):
            if socket.poll(0, zmq.POLLOUT):
                socket.send_multipart(parts)
        sockets[-1].subscribe(topic := os.urandom(8))
        sockets[-1].unsubscribe(topic)


def watch(live, name):
    goals, endpoints, ticks_to_stop = [], Endpoints.of(live.folder), []
    live.world.wire.on_goals.append(probe := lambda: goals.append(time.monotonic()))
    with zmq.Context() as context, context.socket(zmq.SUB) as stream:
        stream.subscribe(b"event")
        stream.connect(endpoints.address("stream"))
        for _ in range(SECONDS):
            time.sleep(0.9 + np.random.default_rng(len(goals)).uniform(0, 0.1))
            while stream.poll(0):
                stream.recv_multipart()
            before = len(goals)
            endpoints.ring()
            while b'"to":"stopped"' not in stream.recv_multipart()[1]:
                pass
            ticks_to_stop.append(len(goals) - before)
            while live.send().phase == "stopped":
                with suppress(RobotdError):
                    live.send("resume")
    live.world.wire.on_goals.remove(probe)
    marks = np.percentile(1000 * np.diff(goals), [50, 99, 100]).round(1).tolist()
    print(f"{name}: interval p50, p99, longest {marks} ms; "
          f"at most {max(ticks_to_stop)} goals up to the first held one", flush=True)  # fmt: skip


def main():
    sys.setswitchinterval(0.0002)
    with ExitStack() as stack:
        live = Live(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
        live.start_daemon()
        watch(live, "quiet")
        others = multiprocessing.get_context("spawn").Process(
            target=misbehave, args=(Endpoints.of(live.folder),), daemon=True
        )
        others.start()
        time.sleep(3)
        watch(live, "floods and stuck subscribers")
        others.kill()
        live.inject("lost", seconds=60)
        watch(live, "three replies in ten lost")


if __name__ == "__main__":
    main()
