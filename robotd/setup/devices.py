"""The arms, calibration files and cameras that this machine has."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

from serial.tools import list_ports

from robotd.arm import memory
from robotd.arm.calibration import Calibration
from robotd.arm.packets import Packets
from robotd.arm.port import SerialLine
from robotd.errors import RobotdError
from robotd.inference.training import lerobot_home
from robotd.protocol import JOINTS
from robotd.vision.camera import ThreadedCamera
from robotd.vision.pictures import Pixels, decode
from robotd.workspace.files import read

DEV = Path("/dev")
# The CH343 on the SO-101's servo board. No other port is tried unasked: opening one restarts
# many a printer or microcontroller.
BOARD_USB_ID = (0x1A86, 0x55D3)
EXPOSED_AFTER = 10  # pictures


def servo_boards() -> list[str]:
    found = [port.device for port in list_ports.comports() if (port.vid, port.pid) == BOARD_USB_ID]
    return [stable_name(device) for device in sorted(found)]


def stable_name(device: str) -> str:
    """One that survives a reboot. Two cameras of one make share an id, so they go by socket."""
    for pattern in ("serial/by-id/*", "serial/by-path/*", "v4l/by-path/*"):
        for link in sorted(DEV.glob(pattern)):
            if link.resolve() == Path(device).resolve():
                return str(link)
    return device


def cameras() -> list[str]:
    """A camera's second node carries only metadata."""
    nodes = DEV.glob("v4l/by-path/*-video-index0")
    return sorted({stable_name(str(node)) for node in nodes if "usb" in node.name})


def snapshot(source: str | int) -> Pixels:
    with closing(ThreadedCamera(source, (640, 480))) as camera:
        for _ in range(100):
            if camera.delivered < EXPOSED_AFTER and not camera.problem:
                time.sleep(0.05)
        picture = camera.latest()
        if not picture or (pixels := decode(picture.jpeg)) is None:
            raise RobotdError(camera.problem or "it sends no pictures")
        return pixels


def calibration_folder() -> Path:
    """Where LeRobot keeps them."""
    return Path(os.getenv("HF_LEROBOT_CALIBRATION", lerobot_home() / "calibration")).expanduser()


def matching_calibration(port: str, candidates: list[Path]) -> Path | None:
    """The file whose offsets and ranges the servos on this port hold."""
    with closing(Packets(SerialLine(port))) as packets:
        tables = {id_: packets.read(id_, memory.SIZE) for id_ in range(1, len(JOINTS) + 1)}
    if not all(tables.values()):
        silent = ", ".join(str(id_) for id_, table in tables.items() if not table)
        raise RobotdError(
            f"No answer from servo {silent}. Check the arm's power supply and cables."
        )
    for path in candidates:
        with suppress(RobotdError, KeyError):
            for joint, servo in enumerate(read(Calibration, path).servos):
                memory.verify_calibration(joint, tables[servo.id] or [], servo)
            return path
    return None
