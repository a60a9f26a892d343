"""The inference worker process."""

import os
import sys

import zmq

from robotd import children, priority
from robotd.inference.engines import Engines
from robotd.inference.messages import Load, Request
from robotd.vision.pictures import Taken


def main(address: str) -> None:
    priority.go_last()
    children.when_dismissed(lambda: os._exit(0))
    socket = zmq.Context().socket(zmq.DEALER)
    socket.bind(address)
    engines = Engines(Load.model_validate_json(socket.recv()))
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
