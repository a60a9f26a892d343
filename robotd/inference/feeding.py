"""What every learned policy needs, wherever it runs: pictures as arrays, and a warm-up."""

import time
from collections.abc import Callable

import cv2
import numpy as np

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.inference.messages import Load, Request
from robotd.vision.pictures import Picture, Pixels, Taken, decode, encode

type View = dict[str, Picture]
type Cameras = dict[str, tuple[str, tuple[int, int] | None]]  # for a key: the camera and the size


def arrays(view: View, cameras: Cameras) -> dict[str, Pixels]:
    found = {}
    for key, (camera, size) in cameras.items():
        pixels = decode(view[camera].jpeg, cv2.IMREAD_COLOR_RGB)
        if pixels is None:
            raise RobotdError(f"camera {camera} sent a picture that does not decode.")
        if size and pixels.shape[1::-1] != size:
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
        found[key] = pixels
    return found


def at_tick_rate(actions: Vector, ticks_per_step: float) -> Vector:
    """A policy that learned at another frame rate keeps its speed."""
    steps = np.arange(0, len(actions) - 1e-9, 1 / ticks_per_step)
    return np.column_stack([np.interp(steps, range(len(actions)), joint) for joint in actions.T])


def made_up(load: Load, seed: int) -> View:
    sizes = enumerate(load.cameras.items(), 8 * seed)
    return {name: Taken(0.0, encode(_dead_leaves(at, *size))) for at, (name, size) in sizes}


def views_at_load(load: Load, count: int) -> list[View]:
    """What the cameras showed, and then mirror images of that, shifted ever further."""
    views = [made_up(load, 9 + index) for index in range(count)]
    for name, jpeg in load.jpegs.items():
        for index, view in enumerate(views if (pixels := decode(jpeg)) is not None else []):
            assert pixels is not None
            other = np.roll(pixels[:, :: (-1) ** index], 37 * (index // 2), axis=1)
            view[name] = Taken(0.0, encode(other) if index else jpeg)
    return views


def warm_up(
    predict: Callable[[Request, list[View]], Vector], load: Load, history: int, calls: int
) -> tuple[int, float]:
    """The steps in a chunk, and the seconds for the last one. The first calls allocate."""
    states, views = [[0.0] * 6] * history, views_at_load(load, 1) * history
    request = Request(policy="", handover=0, tick=0, played=0, delay=1, states=states, cameras=[])
    for _ in range(calls):
        started = time.monotonic()
        steps = len(predict(request, views))
    return steps, round(time.monotonic() - started, 4)


def _dead_leaves(seed: int, width: int, height: int) -> Pixels:
    """Overlapping shapes of every size, which have the statistics of photographs."""
    chance, pixels = np.random.default_rng(seed), np.full((height, width, 3), 128, np.uint8)
    for size in np.sort(width / 160 / chance.uniform(0.012, 1, 150))[::-1]:
        colour = (chance.uniform(20, 235) + chance.normal(0, 30, 3)).clip(0, 255).tolist()
        corners = chance.uniform(0, [width, height]) + chance.normal(0, size, (4, 2))
        cv2.fillConvexPoly(pixels, cv2.convexHull(corners.astype(np.int32)), colour, cv2.LINE_AA)
    grainy = cv2.GaussianBlur(pixels, (0, 0), 1) + chance.normal(0, 2, pixels.shape)
    return grainy.clip(0, 255).astype(np.uint8)
