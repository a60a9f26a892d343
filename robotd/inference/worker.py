"""The inference worker process."""

import os
import sys

import zmq

from robotd import children, priority
from robotd.inference.engines import Engines
from robotd.inference.messages import Load, Request
from robotd.vision.pictures import Taken


def main(address: str) -> None:
    priority.die_first()
    children.when_dismissed(lambda: os._exit(0))
    socket = zmq.Context().socket(zmq.DEALER)
    socket.bind(address)
    load = Load.model_validate_json(socket.recv())
    if not load.lockstep and not all(policy.scripted for policy in load.policies):
        priority.go_last()
    engines = Engines(load)
    socket.send(engines.load().model_dump_json().encode())
    while True:
        parts = socket.recv_multipart()
        while socket.poll(0):  # a newer request means that the older ones have expired
            parts = socket.recv_multipart()
        pictures = [Taken(0.0, jpeg) for jpeg in parts[1:]]
        answer = engines.answer(Request.model_validate_json(parts[0]), pictures)
        socket.send(answer.model_dump_json().encode())


if __name__ == "__main__":
    main(sys.argv[1])
