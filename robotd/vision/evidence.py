"""What each spot on the table looks like: the tube's body, its cap, the table, or none of them."""

from dataclasses import dataclass

import cv2
import numpy as np

from robotd.vision.table_view import Map
from robotd.vision.tube import TubeLook

TINT_TOLERANCE = 0.085  # in each channel's share of the brightness
SHADE_TOLERANCE = 0.9  # natural log of brightness: a curved side or a shadow is half as bright
BLACK = 8.0  # added to every channel, which keeps the tint of black from being noise


@dataclass(frozen=True)
class Evidence:
    """Each from 0 to 1, and 0 where the arm is in the way."""

    body: Map
    cap: Map
    table: Map
    visible: Map
    looks: Map  # tint and shade


def weigh(colours: Map, backdrop: Map | None, visible: Map, tube: TubeLook) -> Evidence:
    """Without a `backdrop` the table is taken to be plain, and the light as at calibration."""
    sample = np.s_[::6, ::6]
    seen = visible[sample] > 0 if visible[sample].any() else visible[sample] == 0
    if backdrop is None:
        backdrop = np.median(colours[sample][seen], axis=0)[None, None]
    else:
        colours = relit(colours, colours[sample][seen], backdrop[sample][seen])
    looks = look_of(colours)
    wanted = look_of(np.array([[tube.body_bgr, tube.cap_bgr]], np.float32))[0]
    body, cap, bare = (distance(looks, look) for look in (*wanted, look_of(backdrop)))
    # Near the colour, and nearer to it than to the table's at that spot.
    body, cap = (
        np.minimum(1.5 - off, 0.5 + (bare - off) / (bare + off + 0.02)).clip(0, 1)
        for off in (body, cap)
    )
    table = np.clip(1.5 - bare, 0, 1) * (1 - np.maximum(body, cap))
    return Evidence(body * visible, cap * visible, table * visible, visible, looks)


def relit(colours: Map, now: Map, then: Map) -> Map:
    """`colours` as they would be in the light of `then`. Most of the two samples must be table."""
    gain = np.median((then + 1) / (now + 1), axis=0)
    return np.asarray(cv2.transform(colours, np.diag(gain)), np.float32)


# Neither of these broadcasts along the colours, which numpy does three times as slowly.
def look_of(colours: Map) -> Map:
    """Tint and shade, scaled so that a distance of 1 is as far as one surface's colours spread."""
    planes = cv2.split(colours + BLACK)
    total = planes[0] + planes[1] + planes[2]
    tints = [plane / (total * TINT_TOLERANCE) for plane in planes]
    return np.asarray(cv2.merge([*tints, np.log(total) / SHADE_TOLERANCE]), np.float32)


def distance(looks: Map, other: Map) -> Map:
    """Squared. `other` is a map of looks too, or a single one."""
    single = other.size == other.shape[-1]
    apart = looks - (np.tile(other, (1, looks.shape[1], 1)) if single else other)
    return np.asarray(np.square(apart) @ np.ones(looks.shape[2], np.float32), np.float32)
