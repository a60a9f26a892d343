"""From sessions to takes: the rows and videos that each run gives to a dataset."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from robotd.datasets.curation import Selection, unfit
from robotd.datasets.dataset import Clip
from robotd.datasets.layout import Layout
from robotd.datasets.stills import Mask, Span, spans
from robotd.datasets.video import JpegDecoder, encode
from robotd.errors import RobotdError
from robotd.protocol import JOINTS, TICK_HZ
from robotd.protocol.frames import RunHeader
from robotd.protocol.lerobot import ACTION, STATE
from robotd.protocol.sessions import RunResult
from robotd.recording import DAMAGED, UNFINISHED
from robotd.recording.folders import run_files
from robotd.recording.playback import Recording, read_pictures
from robotd.recording.reader import read_header, read_result

DOUBTFUL = ("late", "bus_miss", "not_sent", "old_picture")
MOST_REPEATS = 2  # in a row, of a picture in place of damaged ones


@dataclass(frozen=True)
class Candidate:
    path: Path
    id: str
    header: RunHeader
    result: RunResult
    sizes: dict[str, tuple[int, int]]  # of its cameras


@dataclass(frozen=True)
class Take:
    columns: dict[str, Any]
    clips: dict[str, Clip]
    ranges: list[Span]
    dropped: dict[str, int]
    doubtful: Counter[str]  # kept frames by flag


def gather(sessions: list[Path], known: set[str], whole: bool) -> tuple[list[Candidate], list[str]]:
    """The runs worth reading, and why each of the others is not. Reads little of each file."""
    candidates, left_out = [], []
    for folder in {folder.resolve(): folder for folder in sessions}.values():
        for suffix, why in ((UNFINISHED, "not finished"), (DAMAGED, "damaged")):
            left_out += [f"{path}: {why}." for path in sorted(folder.glob(f"run-*{suffix}"))]
        for path in run_files(folder):
            try:
                header, result = read_header(path), read_result(path)
                if (run_id := _identity(path, header)) in known:
                    left_out.append(f"{path}: already in the base.")
                elif reason := None if whole else unfit(result):
                    left_out.append(f"{path}: {reason}")
                else:
                    candidates.append(Candidate(path, run_id, header, result, _sizes(path)))
            except RobotdError as error:
                left_out.append(str(error))
    return candidates, left_out


def _identity(path: Path, header: RunHeader) -> str:
    """The same wherever the session's folder is moved to."""
    facts = f"{path.name} {header.session.name} {header.policy.name} {header.t!r}"
    return hashlib.sha256(f"{path.resolve().parent.name} {facts}".encode()).hexdigest()[:16]


def _sizes(path: Path) -> dict[str, tuple[int, int]]:
    sizes: dict[str, tuple[int, int]] = {}
    for jpegs in islice(read_pictures(path), TICK_HZ):
        for name, jpeg in jpegs.items():
            if picture := JpegDecoder()(jpeg):
                sizes[name] = picture.width, picture.height
        if len(sizes) == len(jpegs):
            return sizes
    raise RobotdError(f"{path}: it has no frames, or no readable pictures.")


def take(
    source: Candidate, layout: Layout, cameras: dict[str, str], whole: bool, stem: Path
) -> Take | str:
    """Or why the run cannot be used. The videos' names begin with `stem`."""
    clips = {key: Clip(Path(f"{stem}-{key}.mp4")) for key in cameras}
    doubtful: Counter[str] = Counter()
    try:
        run = Recording.read(source.path)
        selection = Selection(run, whole)
        keep = np.zeros_like(selection.keep)
        keep[np.flatnonzero(selection.keep)[:: layout.step]] = True
        columns = _columns(run, keep, layout)
        for key, camera in cameras.items():
            pictures = _pictures(source.path, camera, keep, source.sizes[camera], doubtful)
            encode(pictures, layout.encodings[key], clips[key].path)
    except RobotdError as error:
        for clip in clips.values():
            clip.path.unlink(missing_ok=True)
        return str(error)
    flags = (flag for frame in compress(run.frames, keep) for flag in frame.flags)
    thinned = {f"to reach {layout.info.fps:g} fps": int(selection.keep.sum() - keep.sum())}
    doubtful.update(flag for flag in flags if flag in DOUBTFUL)
    return Take(columns, clips, spans(selection.keep), selection.dropped | thinned, doubtful)


def _columns(run: Recording, keep: Mask, layout: Layout) -> dict[str, Any]:
    frames = list(compress(run.frames, keep))
    if len(frames) < 2:
        raise RobotdError(f"{run.path}: fewer than two of its frames are training data.")
    columns: dict[str, Any] = {
        "driver": [frame.driver for frame in frames],
        "intervention": np.array([frame.driver != "policy" for frame in frames]),
    }
    poses = {STATE: [frame.state for frame in frames], ACTION: [frame.action for frame in frames]}
    for key, rows in poses.items():
        if {len(row) for row in rows} != {len(JOINTS)} or not np.isfinite(rows).all():
            raise RobotdError(f"{run.path}: its {key} is not six finite numbers in every frame.")
        converted = run.calibration.to_units(np.array(rows), layout.units)
        columns[key] = converted[:, layout.joints[key]].astype(np.float32)
    return columns


def _pictures(
    path: Path, camera: str, keep: Mask, size: tuple[int, int], doubtful: Counter[str]
) -> Iterator[av.VideoFrame]:
    """A lost USB packet damages a picture in a way that the daemon's decoder lets pass."""
    decoder, wanted = JpegDecoder(), np.flatnonzero(keep)
    good, repeats = None, 0
    for number, jpegs in enumerate(islice(read_pictures(path, [camera]), wanted[-1] + 1)):
        if not keep[number]:
            continue
        if picture := decoder(jpegs.get(camera)):
            good, repeats = jpegs[camera], 0
        elif (repeats := repeats + 1) <= MOST_REPEATS:
            picture = decoder(good)
            doubtful["damaged_picture"] += 1
        if not picture or (picture.width, picture.height) != size:
            raise RobotdError(f"{path}: frame {number} has no usable picture from {camera}.")
        yield picture
