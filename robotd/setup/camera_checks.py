"""The doctor's look at the cameras: all at once, since they share the USB bus."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import zmq

from robotd.arm.geometry import Geometry
from robotd.control.camera_monitor import FIRST_PICTURE_S
from robotd.protocol import TICK_HZ
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.frames import Frame
from robotd.protocol.sockets import open_socket
from robotd.setup.findings import Finding
from robotd.vision.eyes import Eyes
from robotd.vision.pictures import Picture, Taken
from robotd.workspace.config import Workspace
from robotd.workspace.hardware import open_cameras
from robotd.workspace.rig import Rig

WATCH_S = 3
ENOUGH_HZ = 25


@dataclass(frozen=True)
class Delivery:
    rate_hz: float
    picture: Picture | None
    problem: str = ""


def watch_cameras(workspace: Workspace) -> dict[str, Delivery]:
    with ExitStack() as stack:
        cameras = open_cameras(workspace, stack)
        for _ in range(round(FIRST_PICTURE_S / 0.05)):
            if not all(camera.delivered or camera.problem for camera in cameras.values()):
                time.sleep(0.05)
        before = {name: camera.delivered for name, camera in cameras.items()}
        time.sleep(WATCH_S if any(before.values()) else 0)
        return {
            name: Delivery((each.delivered - before[name]) / WATCH_S, each.latest(), each.problem)
            for name, each in cameras.items()
        }


def watch_stream(workspace: Workspace) -> dict[str, Delivery]:
    """A running daemon has the cameras, so this counts the new pictures in its frames."""
    latest: dict[str, Picture] = {}
    new: dict[str, int] = {}
    with open_socket(zmq.SUB) as stream:
        stream.subscribe(b"frame")
        stream.connect(Endpoints.of(workspace.root).address("stream"))
        for _ in range(WATCH_S * TICK_HZ):
            if not stream.poll(2000):
                break
            _, data, *jpegs = stream.recv_multipart()
            frame = Frame.model_validate_json(data)
            for (name, age_s), jpeg in zip(frame.cameras.items(), jpegs, strict=True):
                taken = Taken(frame.t - age_s, jpeg)
                new[name] = new.get(name, 0) + (
                    name not in latest or taken.t > latest[name].t + 1e-3
                )
                latest[name] = taken
    names = workspace.sizes | latest
    return {name: Delivery(new.get(name, 0) / WATCH_S, latest.get(name)) for name in names}


def check_cameras(deliveries: dict[str, Delivery], rig: Rig | None) -> Iterator[Finding]:
    if not deliveries:
        yield Finding("problem", "cameras", "robotd.toml names none. Run `robotd init`.")
    for name, each in deliveries.items():
        subject, rate = f"camera {name}", f"{each.rate_hz:.1f} pictures a second"
        if each.problem or not each.rate_hz:
            remedy = "Check its cable and its source, and that you are in the video group."
            yield Finding("problem", subject, f"{each.problem or 'It sends nothing'}. {remedy}")
        elif each.rate_hz < ENOUGH_HZ:
            remedy = (
                "Give it more light or a USB port of its own, or hold its rate with "
                "`v4l2-ctl -d SOURCE -c exposure_dynamic_framerate=0`."
            )
            yield Finding("problem", subject, f"Only {rate}, not 30. {remedy}")
        else:
            yield Finding("ok", subject, f"{rate}, with all cameras running.")
    pictures = {name: each.picture for name, each in deliveries.items() if each.picture}
    if rig and rig.camera.name in pictures:
        eyes = Eyes(rig.camera, rig.tube, Geometry(rig.servos, rig.mounting))
        if not eyes.has_landmarks:
            remedy = "Stick some tape on the table's edges and run `robotd calibrate` again."
            yield Finding(
                "note", "view", f"It has no marks that would show a moved camera. {remedy}"
            )
        elif not (sight := eyes.displaced(pictures)):
            yield Finding(
                "ok", "view", f"Camera {rig.camera.name} has not moved since calibration."
            )
        elif sight.swapped:
            yield Finding("problem", "view", sight.doubt)
        else:
            first = "If the arm is not at home, run `robotd home` and ask again."
            yield Finding("problem", "view", f"{sight.doubt} {first}")
