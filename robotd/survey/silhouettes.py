"""What changed between two pictures, and the tube's look from many pictures of it."""

from math import atan2

import cv2
import numpy as np
from numpy.typing import NDArray

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.vision.evidence import distance, look_of, relit
from robotd.vision.pictures import Pixels
from robotd.vision.table_view import Map, TableView, Window
from robotd.vision.tube import TubeLook

type Mask = NDArray[np.uint8]

CELL_M, HALF_LENGTH, HALF_WIDTH = 0.001, 140, 45  # the tube's own frame, in cells
BRIGHTER_COUNTS = 4.0  # times as much as darker, which a shadow is too


def in_light_of(before: Pixels, after: Pixels) -> Map:
    now, then = (each[::8, ::8].reshape(-1, 3).astype(np.float32) for each in (after, before))
    return relit(after.astype(np.float32), now, then)


def patches(before: Pixels, after: Pixels) -> list[Mask]:
    """Where something has come or gone, largest first."""
    old, new = (
        look_of(np.asarray(cv2.blur(each, (3, 3)), np.float32))
        for each in (before, in_light_of(before, after))
    )
    brighter = BRIGHTER_COUNTS * (new - old)[..., -1].clip(0)
    mask = (distance(new, old) + brighter**2 > 1).astype(np.uint8)
    for step, share in ((cv2.MORPH_OPEN, 130), (cv2.MORPH_CLOSE, 36)):
        side = before.shape[1] // share | 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        mask = np.asarray(cv2.morphologyEx(mask, step, disc), np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = stats[:, cv2.CC_STAT_AREA]
    large = [i for i in np.argsort(-areas) if i and areas[i] > mask.size / 3000]
    return [(labels == i).astype(np.uint8) for i in large[:4]]


def ends(mask: Mask) -> Vector:
    """The two ends of its long axis, in pixels, one a row."""
    points = np.argwhere(mask)[:, ::-1].astype(float)
    middle, axis = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1][:, 1]
    both: Vector = middle + np.percentile((points - middle) @ axis, [0.5, 99.5])[:, None] * axis
    return both


def straightened(view: TableView, image: Map, tips: Vector) -> Map:
    """The table under `image`, turned so that the tube runs from the first tip to the second."""
    start, end = view.to_table(tips)
    window = Window((start + end) / 2, 2 * HALF_LENGTH * CELL_M, CELL_M)
    degrees = np.degrees(atan2(*(end - start)[::-1]))
    turn = cv2.getRotationMatrix2D((HALF_LENGTH, HALF_LENGTH), degrees, 1)
    turned = cv2.warpAffine(view.colours(image, window), turn, (window.cells,) * 2)
    return np.asarray(turned[HALF_LENGTH - HALF_WIDTH : HALF_LENGTH + HALF_WIDTH], np.float32)


def tube_look(masks: list[Map], colours: list[Map], cap_is_ahead: bool) -> TubeLook:
    """From straightened pictures. The tube lay in many directions, so its shadow is outvoted.

    `cap_is_ahead` is the operator's word, which counts where both ends are as wide.
    """
    inside, image = np.mean(masks, axis=0) > 0.6, np.median(colours, axis=0)
    columns = np.flatnonzero(inside.sum(axis=0) > 4)
    if len(columns) < 40:
        raise RobotdError(
            "The tube does not stand out from the table. Try a mat of another colour."
        )
    span = np.s_[:, columns[0] : columns[-1] + 1]
    inside, image = inside[span], image[span]
    behind, ahead = (np.median(inside.sum(axis=0)[part]) for part in (np.s_[2:9], np.s_[-9:-2]))
    if ahead < behind if abs(ahead / behind - 1) > 0.15 else cap_is_ahead:
        inside, image = inside[:, ::-1], image[:, ::-1]
    # From here on the cap is at column 0.
    widths, length = inside.sum(axis=0), inside.shape[1]
    core = cv2.erode(inside.astype(np.uint8), np.ones((5, 3), np.uint8)) > 0
    cap_bgr, cap_width = _commonest(image[:, 2:8][inside[:, 2:8]]), np.median(widths[3:8])
    unlike = distance(look_of(image), look_of(cap_bgr[None, None])) > 1
    is_body = (unlike & core).sum(axis=0) > core.sum(axis=0) / 2
    is_body |= widths > 1.12 * cap_width + 1
    shoulder = 8 + int(np.argmax([*is_body[8 : min(44, length // 3)], True]))
    along = np.arange(shoulder + 2, length - 3)
    diameter, crimp = np.polyval(np.polyfit(along, widths[along], 1), [shoulder, length])
    sizes = {"length": length, "cap_length": shoulder, "cap_width": cap_width}
    sizes |= {"diameter": diameter, "crimp_width": crimp}
    fields = {f"{name}_m": round(float(cells) * CELL_M, 4) for name, cells in sizes.items()}
    body_bgr = _commonest(image[:, shoulder:][core[:, shoulder:]])
    both = {"body_bgr": body_bgr, "cap_bgr": cap_bgr}
    rounded = {name: bgr.clip(0, 255).round().tolist() for name, bgr in both.items()}
    return check(TubeLook, fields | rounded, "What the camera saw is not a tube")


def _commonest(colours: Map) -> Map:
    """The colour under the print."""
    colours = colours[:: max(1, len(colours) // 400)]
    looks = look_of(colours[None])[0]
    alike = np.square(looks[:, None] - looks).sum(axis=-1) < 0.6
    return np.asarray(np.median(colours[alike[alike.sum(axis=1).argmax()]], axis=0), np.float32)
