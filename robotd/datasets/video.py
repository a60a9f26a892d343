"""Encoding and decoding, with the settings and timestamps that LeRobot uses."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer, OutputContainer
from av.filter import Graph
from av.video.frame import PictureType

from robotd.datasets import TOLERANCE_S
from robotd.datasets.dataset import Clip, Feature
from robotd.errors import RobotdError

ENCODERS = {"av1": "libsvtav1", "h264": "libx264", "hevc": "libx265"}
# A key frame on every second picture is what makes random access quick during training.
DEFAULTS = {"codec": "av1", "pix_fmt": "yuv420p", "g": 2, "crf": 30, "preset": None}
AV1_PRESET = 12

os.environ.setdefault("SVT_LOG", "1")  # errors only, instead of 20 lines for each video


@dataclass(frozen=True)
class Encoding:
    fps: float
    size: tuple[int, int]
    settings: dict[str, Any]

    @classmethod
    def of(cls, feature: Feature, fps: float) -> "Encoding":
        """What the dataset says of its videos, and LeRobot's defaults for the rest."""
        settings = {name: feature.info.get(f"video.{name}", DEFAULTS[name]) for name in DEFAULTS}
        if settings["codec"] not in ENCODERS:
            raise RobotdError(
                f"The videos are {settings['codec']!s:.20}, and robotd writes "
                f"{', '.join(ENCODERS)}. Re-encode the dataset with `lerobot-edit-dataset`."
            )
        if settings["codec"] == "av1" and not isinstance(settings["preset"], int):
            settings["preset"] = AV1_PRESET
        if settings["codec"] != "av1" and any(side % 2 for side in feature.size):
            size = "x".join(map(str, feature.size))
            raise RobotdError(f"{settings['codec']} needs even sides, not {size}. Use av1.")
        return cls(fps, feature.size, settings)

    @classmethod
    def fresh(cls, size: tuple[int, int], fps: float, **settings: object) -> "Encoding":
        info = {f"video.{name}": value for name, value in settings.items()}
        return cls.of(Feature(dtype="video", shape=[*size[::-1], 3], info=info), fps)

    @property
    def tick(self) -> Fraction:
        return 1 / Fraction(self.fps).limit_denominator(1001)

    def feature(self) -> Feature:
        width, height = self.size
        facts = {"height": height, "width": width, "fps": self.fps, "channels": 3, **self.settings}
        facts |= {"fast_decode": 0, "video_backend": "pyav", "extra_options": {}}
        info = {f"video.{name}": value for name, value in facts.items()}
        info |= {"has_audio": False, "is_depth_map": False}
        names = ["height", "width", "channels"]
        return Feature(dtype="video", shape=[height, width, 3], names=names, info=info)

    def options(self) -> dict[str, str]:
        chosen = {name: self.settings[name] for name in ("g", "crf", "preset")}
        # One thread each, because videos are encoded side by side.
        chosen |= {
            "av1": {"svtav1-params": "lp=1"},
            "h264": {"threads": "1"},
            "hevc": {"x265-params": "log-level=error:pools=1"},
        }[self.settings["codec"]]
        return {name: str(value) for name, value in chosen.items() if value is not None}


def create(path: Path) -> OutputContainer:
    return av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "faststart"})


def encode(pictures: Iterable[av.VideoFrame], encoding: Encoding, path: Path) -> None:
    with create(path) as video:
        name = ENCODERS[encoding.settings["codec"]]
        stream = cast(av.VideoStream, video.add_stream(name, 1 / encoding.tick, encoding.options()))
        stream.width, stream.height = encoding.size
        stream.pix_fmt = encoding.settings["pix_fmt"]
        video.start_encoding()
        _give_way()
        for number, picture in enumerate(_converted(pictures, encoding)):
            picture.pts, picture.time_base = number, encoding.tick
            picture.pict_type = PictureType.NONE  # or every former JPEG becomes a key frame
            video.mux(stream.encode(picture))
        for number, packet in enumerate(stream.encode()):
            # In a video of one or two pictures, x265 leaves the decoding time uninitialised.
            if packet.pts is not None and not 0 <= packet.pts - (packet.dts or 0) < 100:
                packet.dts = number - 2
            video.mux(packet)


def _give_way() -> None:
    """Run as root, SVT-AV1 takes the highest real-time priority, above a daemon holding an arm."""
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            if os.sched_getscheduler(int(task.name)) == os.SCHED_FIFO:
                os.sched_setscheduler(int(task.name), os.SCHED_OTHER, os.sched_param(0))


def _converted(pictures: Iterable[av.VideoFrame], encoding: Encoding) -> Iterator[av.VideoFrame]:
    """To the colours that a reader assumes of an untagged video: BT.601 in the limited range.

    JPEG has the full range, and its values taken as they are would gain 16 % of contrast.
    Scaling averages over areas, as it does for the policy that is later shown the cameras.
    """
    graph = None
    for picture in pictures:
        if graph is None:
            graph = Graph()
            (width, height), given = encoding.size, (picture.width, picture.height)
            scale = "" if given == encoding.size else f"w={width}:h={height}:flags=area:"
            graph.link_nodes(
                graph.add_buffer(None, *given, format=picture.format, time_base=encoding.tick),
                graph.add("scale", f"{scale}out_range=tv:out_color_matrix=bt601:threads=1"),
                graph.add("format", encoding.settings["pix_fmt"]),
                graph.add("buffersink"),
            ).configure()
        graph.vpush(picture)
        yield graph.vpull()


class JpegDecoder:
    """Straight to YUV. A detour through RGB would take three times as long."""

    def __init__(self) -> None:
        self._codec = cast(av.VideoCodecContext, av.CodecContext.create("mjpeg", "r"))
        self._codec.thread_count = 1
        self._codec.options = {"err_detect": "explode"}

    def __call__(self, jpeg: bytes | None) -> av.VideoFrame | None:
        """None for a missing or corrupt picture."""
        try:
            return self._codec.decode(av.Packet(jpeg))[0] if jpeg else None
        except (av.FFmpegError, IndexError):
            return None


@contextmanager
def opened(clip: Clip, fps: float, first: int = 0) -> Iterator[InputContainer]:
    """At the key frame from which the clip's picture `first` can be decoded."""
    with av.open(str(clip.path.absolute()), format="mp4") as video:
        if not video.streams.video:
            raise RobotdError("the file holds no video")
        stream = video.streams.video[0]
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"err_detect": "explode"}
        assert stream.time_base
        # A little early, as LeRobot does: the index may be in decoding order.
        video.seek(round((clip.start_s + first / fps) / stream.time_base) - 1, stream=stream)
        yield video


def decode(clip: Clip, fps: float, first: int = 0) -> Iterator[av.VideoFrame]:
    """The clip's pictures from `first` on. Each must lie where LeRobot will look for it."""
    with opened(clip, fps, first) as video:
        number = first
        for picture in video.decode(video=0):
            late_s = picture.time - clip.start_s - number / fps
            if late_s < -0.5 / fps and number == first:
                continue
            if clip.end_s is not None and picture.time > clip.end_s - 0.5 / fps:
                return
            if abs(late_s) > TOLERANCE_S:
                raise RobotdError(f"picture {number} is {1000 * late_s:+.1f} ms off its time")
            yield picture
            number += 1
