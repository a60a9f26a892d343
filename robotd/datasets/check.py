"""Is a dataset whole? Each problem names its episode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from av.video.reformatter import VideoReformatter
from pydantic import BaseModel

from robotd.datasets import TOLERANCE_S
from robotd.datasets.crew import Progress, share_out, silent
from robotd.datasets.dataset import STATS, Clip, Dataset, Episode, Feature, numbers, reading
from robotd.datasets.stats import Histogram, histogram
from robotd.datasets.video import decode
from robotd.errors import RobotdError
from robotd.protocol.lerobot import ACTION
from robotd.workspace.files import read

SAMPLE_EVERY, SAMPLE_WIDTH = 10, 160  # of the pictures' statistics; LeRobot samples alike


class Problem(BaseModel):
    episode: int | None
    what: str

    def __str__(self) -> str:
        return self.what if self.episode is None else f"episode {self.episode}: {self.what}"


class StoredStats(BaseModel):
    class Moments(BaseModel, allow_inf_nan=False):
        mean: list[float]
        std: list[float]

    action: Moments


@dataclass(frozen=True)
class Scan:
    """What decoding found. The colours come free with it, and a new dataset needs them."""

    problems: list[Problem]
    colours: dict[tuple[int, str], Histogram]  # by episode and camera


def check(dataset: Dataset, progress: Progress = silent) -> list[Problem]:
    problems = [*table_problems(dataset), *missing_videos(dataset)]
    problems += scan_videos(dataset, progress).problems
    if dataset.is_v3 and dataset.episodes and ACTION in dataset.info.features:
        try:
            read(StoredStats, dataset.root / STATS)
        except RobotdError as error:
            problems.append(Problem(episode=None, what=str(error)))
    return sorted(problems, key=lambda each: -1 if each.episode is None else each.episode)


def require_none(
    problems: Sequence[object], preface: str, remedy: str = "", shown: int = 5
) -> None:
    if problems:
        lines = [f"  {problem}" for problem in problems[:shown]]
        more = [f"  and {len(problems) - len(lines)} more"] if len(problems) > len(lines) else []
        raise RobotdError("\n".join([preface, *lines, *more, remedy]).strip())


def table_problems(dataset: Dataset) -> list[Problem]:
    """Everything that can be told without opening a video."""
    info, episodes = dataset.info, dataset.episodes
    if not episodes:
        why = "meta/ lists none of its episodes" if info.total_episodes else "It has no episodes"
        return [Problem(episode=None, what=f"{why}.")]
    found: list[tuple[int | None, str]] = []
    listed = len(episodes), sum(episode.length for episode in episodes)
    if listed != (stated := (info.total_episodes, info.total_frames)):
        counts = "{} episodes with {} frames"
        what = f"info.json says {counts.format(*stated)}; {counts.format(*listed)} are listed."
        found.append((None, what))
    unreadable, shuffled = {}, set()
    for path in dataset.table_files:
        try:
            with reading(path):
                stored = pq.ParquetFile(path).read()
                # LeRobot finds a row by its position, and `rows` has sorted them.
                index, owner = (numbers(stored, key)[:, 0] for key in ("index", "episode_index"))
                shuffled.update(owner[1:][np.diff(index) < 0].tolist())
        except RobotdError as error:
            unreadable[path] = str(error)
    rows = dataset.rows(skip=unreadable)
    first = 0
    for position, episode in enumerate(episodes):
        table = rows.pop(episode.index, None)
        if episode.index != position:
            found.append((episode.index, f"it is listed where episode {position} should be."))
        if episode.table in unreadable or not episode.table.is_file():
            found.append(
                (episode.index, unreadable.get(episode.table, f"{episode.table} is missing."))
            )
        elif table is None or len(table) != episode.length:
            count = 0 if table is None else len(table)
            found.append((episode.index, f"it has {count} rows, not {episode.length} as listed."))
        else:
            found += [(episode.index, what) for what in _rows(dataset, episode, table, first)]
        if episode.index in shuffled and dataset.is_v3:
            found.append((episode.index, "its rows are stored out of order."))
        first += episode.length
    found += [(index, "it has rows, but the metadata does not list it.") for index in rows]
    return [Problem(episode=episode, what=what) for episode, what in found]


def _rows(dataset: Dataset, episode: Episode, table: pa.Table, first: int) -> Iterator[str]:
    features, count = dataset.info.features, np.arange(len(table))
    needed = [*features, "timestamp", "index", "task_index"]
    stored = [key for key in dict.fromkeys(needed) if key not in dataset.info.videos]
    if faults := [what for key in stored if (what := _column(table, key, features.get(key)))]:
        yield from faults
        return
    column = {key: numbers(table, key)[:, 0] for key in (*needed[-3:], "frame_index")}
    if (wrong := column["frame_index"] != count).any():
        yield f"frame {wrong.argmax()} is missing or repeated."
    # float32 cannot do better than its own spacing, which passes the tolerance after 17 minutes.
    allowed_s = TOLERANCE_S + np.spacing(column["timestamp"].astype(np.float32))
    if (wrong := np.abs(column["timestamp"] - count / dataset.info.fps) > allowed_s).any():
        yield f"the timestamp of frame {wrong.argmax()} is off the {dataset.info.fps:g} fps clock."
    span = first, first + len(table)
    if dataset.is_v3 and (episode.span != span or (column["index"] != first + count).any()):
        yield f"its rows are not numbered from {first}, so LeRobot would mix it with another."
    if not np.isin(column["task_index"], np.arange(len(dataset.tasks))).all():
        yield "it names a task that the dataset does not list."


def _column(table: pa.Table, key: str, feature: Feature | None) -> str | None:
    if key not in table.column_names:
        return f"{key} is missing."
    if feature and not feature.numeric:
        return None
    if table[key].null_count:
        return f"{key} is missing at frame {table[key].is_null().index(True).as_py()}."
    width = prod(feature.shape) if feature else 1
    try:
        values = numbers(table, key).reshape(len(table), width)
    except (ValueError, pa.ArrowException):
        return f"{key} does not have {width} numbers in each frame."
    if not (finite := np.isfinite(values).all(axis=1)).all():
        return f"{key} is not finite at frame {finite.argmin()}."
    return None


def missing_videos(dataset: Dataset) -> list[Problem]:
    return [
        Problem(episode=episode.index, what=f"{clip.path} is missing.")
        for episode in dataset.episodes
        for clip in episode.clips.values()
        if not clip.path.is_file()
    ]


def scan_videos(dataset: Dataset, progress: Progress) -> Scan:
    """Decodes every picture of the videos that are there."""
    info = dataset.info
    jobs = {
        (episode.index, key): partial(_scan, clip, info.fps, episode.length, info.videos[key].size)
        for episode in dataset.episodes
        for key, clip in episode.clips.items()
        if clip.path.is_file()
    }
    scan = Scan([], {})
    results = share_out("checking videos", list(jobs.values()), progress)
    for (episode, key), result in zip(jobs, results, strict=True):
        if isinstance(result, str):
            scan.problems.append(Problem(episode=episode, what=f"{key}: {result}."))
        else:
            scan.colours[episode, key] = result
    return scan


def _scan(clip: Clip, fps: float, rows: int, size: tuple[int, int]) -> Histogram | str:
    """The clip's colours, or what is wrong with it."""
    colours, count, scaler = np.zeros((3, 256), np.int64), 0, VideoReformatter()
    width, height = (max(1, side // max(1, size[0] // SAMPLE_WIDTH)) for side in size)
    try:
        for picture in decode(clip, fps):
            if (found := (picture.width, picture.height)) != size:
                return "its pictures are {}x{}, not {}x{}".format(*found, *size)
            if count % SAMPLE_EVERY == 0:
                small = scaler.reformat(picture, width, height, "rgb24", interpolation="POINT")
                colours += histogram(small.to_ndarray())
            count += 1
    except av.FFmpegError as error:
        return f"the video does not decode from picture {count} on ({error.strerror})"
    except RobotdError as error:
        return str(error)
    return colours if count == rows else f"the video has {count} pictures for {rows} rows"
