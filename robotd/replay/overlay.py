"""A run as a video: its cameras side by side, over a panel with driver, stall timer and grip."""

import os
from collections.abc import Iterator
from math import ceil
from pathlib import Path

import av
import cv2
import numpy as np

from robotd.arm import GRIPPER
from robotd.datasets.crew import Progress, silent
from robotd.datasets.stills import spans
from robotd.datasets.video import Encoding, encode
from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ
from robotd.protocol.frames import Frame
from robotd.recording.playback import Recording, read_pictures
from robotd.replay.rejudge import Replayed, Timer
from robotd.vision.pictures import Pixels, decode

type Colour = tuple[int, int, int]  # blue, green, red

WIDTH, PANEL, MARGIN = 1280, 132, 20
BACK, TRACK, DIM, TEXT = (30, 26, 24), (72, 66, 62), (175, 168, 160), (250, 248, 245)
ALARM, HELD = (70, 80, 235), (120, 200, 70)
DRIVERS = {
    "policy": (225, 150, 50),
    "expert": (20, 150, 240),
    "human": (190, 110, 205),
    "system": (135, 130, 125),
}


def render(
    run: Recording, replayed: Replayed, timers: list[Timer], path: Path, progress: Progress = silent
) -> None:
    if not run.frames:
        raise RobotdError(f"{run.path} has no frames to show.")
    names = list(dict.fromkeys(name for frame in run.frames for name in frame.cameras))
    across = 2 if len(names) < 3 else 3 if len(names) < 7 else 4
    tile = WIDTH // across, WIDTH // across * 3 // 8 * 2
    top = ceil(len(names) / across) * tile[1]
    blank = np.full((top + PANEL, WIDTH, 3), BACK, np.uint8)
    _strip(blank[top:], run.frames, replayed.frame)

    def pictures() -> Iterator[av.VideoFrame]:
        for number, jpegs in enumerate(read_pictures(run.path)):
            canvas = blank.copy()
            for place, name in enumerate(names):
                y, x = (place // across) * tile[1], (place % across) * tile[0]
                _camera(canvas[y : y + tile[1], x : x + tile[0]], name, jpegs.get(name))
            timer = timers[number] if number < len(timers) else None
            _panel(canvas[top:], run, number, timer, replayed)
            progress("rendering frames", number + 1, len(run.frames))
            yield av.VideoFrame.from_ndarray(canvas, format="bgr24")

    size = WIDTH, top + PANEL
    encoding = Encoding.fresh(size, TICK_HZ, codec="h264", g=TICK_HZ, crf=23, preset="veryfast")
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            encode(pictures(), encoding, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RobotdError(f"Cannot write {path}: {error.strerror}.") from None


def _camera(tile: Pixels, name: str, jpeg: bytes | None) -> None:
    pixels = decode(jpeg) if jpeg else None
    if pixels is None:
        name += ": no picture"
    else:
        scale = min(tile.shape[0] / pixels.shape[0], tile.shape[1] / pixels.shape[1])
        height, width = (max(1, int(side * scale)) for side in pixels.shape[:2])
        y, x = (tile.shape[0] - height) // 2, (tile.shape[1] - width) // 2
        tile[y : y + height, x : x + width] = cv2.resize(pixels, (width, height))
    (width, _), _ = cv2.getTextSize(name, cv2.FONT_HERSHEY_DUPLEX, 0.55, 1)
    tile[:28, : width + 16] = BACK
    _text(tile, name, 8, 19)


def _strip(panel: Pixels, frames: list[Frame], verdict: int | None) -> None:
    """Who drives when, over the whole run, with a mark at the replayed verdict."""
    drivers = np.array([frame.driver for frame in frames])
    for driver, colour in DRIVERS.items():
        for start, stop in spans(drivers == driver):
            panel[110:120, _along(start, frames) : _along(stop, frames)] = colour
    if verdict is not None:
        panel[104:126, _along(verdict, frames) - 2 : _along(verdict, frames) + 2] = ALARM


def _panel(
    panel: Pixels, run: Recording, number: int, timer: Timer | None, replayed: Replayed
) -> None:
    frame, verdict = run.frames[number], replayed.replayed
    panel[14:58, MARGIN:220] = DRIVERS[frame.driver]
    _text(panel, frame.driver.upper(), MARGIN + 14, 46, BACK, 0.95, 2)
    doing = "waiting for inference" if "waiting" in frame.flags else frame.phase
    _text(panel, doing if doing != "policy" else "driving", MARGIN, 86, DIM)

    if timer:
        label = f"still {timer.still_s:.1f} of {timer.limit_s:g} s"
        full = timer.still_s >= timer.limit_s - 1e-6
        _gauge(panel, 260, label, timer.still_s / timer.limit_s, ALARM if full else TEXT)
    else:
        _gauge(panel, 260, "stall timer off", 0.0, DIM)
    if replayed.frame is not None and number >= replayed.frame:
        colour = HELD if verdict.outcome == "success" else ALARM
        _text(panel, f"replay: {verdict.outcome} after {verdict.seconds:.1f} s", 260, 86, colour)

    position, goal, holding = frame.state[GRIPPER], frame.action[GRIPPER], "holding" in frame.flags
    label = f"grip {position:.1f}, goal {goal:.1f}"
    _gauge(panel, 620, label, position / 100, HELD if holding else TEXT, mark=goal / 100)
    load = f"load {100 * abs(frame.load[GRIPPER]):.0f} %"
    _text(panel, f"{'holding' if holding else 'empty'}, {load}", 620, 86, HELD if holding else DIM)

    header = run.header
    _text(panel, f"{frame.t - run.frames[0].t:.1f} s, frame {number}", 980, 30)
    _text(panel, f"run {header.run}, {header.policy.name:.18}", 980, 58, DIM)
    labels = {"twin": header.twin, "scripted policy": header.policy.scripted}
    _text(panel, ", ".join(filter(labels.get, labels)), 980, 86, DIM)
    cv2.circle(panel, (_along(number, run.frames), 115), 8, TEXT, cv2.FILLED, cv2.LINE_AA)


def _gauge(
    panel: Pixels, x: int, label: str, share: float, colour: Colour, mark: float | None = None
) -> None:
    def at(part: float) -> int:
        return x + round(320 * min(1.0, max(0.0, part)))

    _text(panel, label, x, 30, colour)
    panel[42:58, x : at(1)] = TRACK
    panel[42:58, x : at(share)] = colour
    if mark is not None:
        panel[38:62, at(mark) - 1 : at(mark) + 2] = DRIVERS["expert"]


def _along(number: int, frames: list[Frame]) -> int:
    return MARGIN + round((WIDTH - 2 * MARGIN) * number / len(frames))


def _text(
    on: Pixels, text: str, x: int, y: int, colour: Colour = TEXT, size: float = 0.55, bold: int = 1
) -> None:
    cv2.putText(on, text, (x, y), cv2.FONT_HERSHEY_DUPLEX, size, colour, bold, cv2.LINE_AA)
