"""Removes pictures from a clip, copying the rest as they are wherever the codec allows.

A picture can be copied if it is a key frame, or if the one before it was copied. With LeRobot's
key frame on every second picture, that leaves at most one to encode again after each cut.
"""

from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path

import av
import numpy as np

from robotd.datasets.dataset import Clip
from robotd.datasets.stills import Mask, spans
from robotd.datasets.video import Encoding, create, decode, encode, opened
from robotd.errors import RobotdError

SPLICEABLE = ("av1", "h264")  # HEVC's key frames need not begin a new sequence


def cut(clip: Clip, keep: Mask, encoding: Encoding, path: Path) -> int:
    """Returns how many pictures were encoded again."""
    if (encoded := _splice(clip, keep, encoding, path)) is not None:
        return encoded
    encode(compress(_pictures(clip, encoding, 0, len(keep)), keep), encoding, path)
    return int(keep.sum())


def _splice(clip: Clip, keep: Mask, encoding: Encoding, path: Path) -> int | None:
    """None unless the pictures are stored in order, and new ones get the same stream header."""
    with opened(clip, encoding.fps) as source:
        stream = source.streams.video[0]
        packets = _in_order(source.demux(stream), clip, encoding.fps, len(keep))
        if not packets or encoding.settings["codec"] not in SPLICEABLE:
            return None
        # H.264 is decoded a picture ahead, and LeRobot can only join files that agree in this.
        first = packets[0]
        ahead = round(((first.pts or 0) - (first.dts or 0)) * first.time_base * encoding.fps)
        copied = np.zeros(len(keep), bool)
        for number in np.flatnonzero(keep).tolist():
            copied[number] = packets[number].is_keyframe or (number > 0 and copied[number - 1])
        for start, stop in spans(keep & ~copied):
            encode(_pictures(clip, encoding, start, stop), encoding, path)
            with opened(Clip(path), encoding.fps) as patch:
                fresh = _in_order(patch.demux(), Clip(path), encoding.fps, stop - start)
                header = patch.streams.video[0].codec_context.extradata
                if not fresh or header != stream.codec_context.extradata:
                    return None
                packets[start:stop] = fresh
        with create(path) as video:
            target = video.add_stream_from_template(stream, opaque=True)
            target.time_base = encoding.tick  # LeRobot cannot join files that differ in it
            for number, packet in enumerate(compress(packets, keep)):
                packet.stream, packet.time_base = target, encoding.tick
                packet.pts, packet.dts, packet.duration = number, number - ahead, 1
                video.mux(packet)
    return int((keep & ~copied).sum())


def _in_order(stored: Iterator[av.Packet], clip: Clip, fps: float, count: int) -> list[av.Packet]:
    """The clip's packets if there is one for each picture, in the order shown; else none."""
    packets: list[av.Packet] = []
    for packet in stored:
        if packet.pts is None:
            break
        number = round((float(packet.pts * packet.time_base) - clip.start_s) * fps)
        if number < 0 and not packets:
            continue
        if number != len(packets):
            break
        packets.append(packet)
        if len(packets) == count:
            return packets
    return []


def _pictures(clip: Clip, encoding: Encoding, start: int, stop: int) -> Iterator[av.VideoFrame]:
    number = start
    for picture in islice(decode(clip, encoding.fps, start), stop - start):
        if (picture.width, picture.height) != encoding.size:
            raise RobotdError(f"its pictures are {picture.width}x{picture.height}, not as declared")
        yield picture
        number += 1
    if number < stop:
        raise RobotdError(f"it ends before picture {number}")
