"""Where pictures come from: a UVC device, a video file or a ZeroMQ stream such as the twin's."""

import os
import sys
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import zmq

from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ, TICK_S
from robotd.protocol.sockets import open_socket
from robotd.vision.pictures import decode, encode

# Yields JPEGs, or in place of one what is wrong.
type Source = Generator[bytes | str]

MJPG = cv2.VideoWriter.fourcc(*"MJPG")


def open_source(source: str | int, size: tuple[int, int]) -> Source:
    if isinstance(source, str):
        if source.startswith("ipc://"):
            return _live(_stream(source))
        if not Path(source).exists():
            raise RobotdError(f"{source} does not exist")
        if Path(source).is_file():
            return _video(source)
    return _live(_device(source, size))


def _device(source: str | int, size: tuple[int, int]) -> Source:
    v4l2 = sys.platform == "linux"
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # seconds; otherwise 10
    capture = cv2.VideoCapture(source, cv2.CAP_V4L2 if v4l2 else cv2.CAP_ANY)
    try:
        if not capture.isOpened():
            raise RobotdError(f"{source} does not open; is another program using it?")
        # The format goes first. Left alone, OpenCV picks YUYV, and two of those fill USB 2.
        capture.set(cv2.CAP_PROP_FOURCC, MJPG)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        capture.set(cv2.CAP_PROP_FPS, TICK_HZ)
        got = (
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )
        if got != size:
            raise RobotdError(f"{source} gives {got[0]}x{got[1]}; set that width and height for it")
        if (fps := capture.get(cv2.CAP_PROP_FPS)) and fps < TICK_HZ - 1:
            raise RobotdError(f"{source} gives {fps:g} fps at this size, not 30; try a smaller one")
        if v4l2 and int(capture.get(cv2.CAP_PROP_FOURCC)) == MJPG:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # hands over the camera's own JPEG as one row
        while (frame := capture.read())[0]:
            data = np.asarray(frame[1], np.uint8)
            yield encode(data) if data.ndim == 3 else data.tobytes()
        raise RobotdError(f"{source} stopped sending pictures")
    finally:
        capture.release()


def _live(pictures: Source) -> Source:
    """A sensor's noise makes every picture differ from the last, however still the scene is."""
    last = b""
    with closing(pictures):
        for jpeg in pictures:
            if isinstance(jpeg, str):
                yield jpeg
            elif jpeg == last:
                yield "its picture is frozen"
            elif decode(jpeg, cv2.IMREAD_REDUCED_GRAYSCALE_8) is None:
                yield "its pictures are corrupt"
            else:
                yield (last := jpeg)


def _video(path: str) -> Source:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    due = time.monotonic()
    try:
        while True:
            ok, pixels = capture.read()
            if not ok:
                capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
                ok, pixels = capture.read()
            if not ok:
                raise RobotdError(f"{path} is not a video that OpenCV can decode; use H.264")
            jpeg = encode(np.asarray(pixels, np.uint8))
            time.sleep(max(0.0, due - time.monotonic()))
            due = max(due + TICK_S, time.monotonic())
            yield jpeg
    finally:
        capture.release()


def _stream(address: str) -> Source:
    with open_socket(zmq.SUB) as socket:
        socket.conflate = 1
        socket.subscribe(b"")
        socket.connect(address)
        while True:
            yield socket.recv() if socket.poll(100) else "nothing arrives"
