"""Writes episodes as a LeRobot v3.0 dataset, with fresh statistics, and checks the result."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robotd.datasets.check import require_none, scan_videos, table_problems
from robotd.datasets.crew import Progress
from robotd.datasets.dataset import INFO, STATS, TASKS, Clip, Dataset, Feature, Info, numbers
from robotd.datasets.stats import Stats, of_numbers, of_pictures
from robotd.errors import RobotdError

FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH, VIDEO_PATH = f"data/{FILE}.parquet", f"videos/{{video_key}}/{FILE}.mp4"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"
FILES_PER_CHUNK = 1000
EPISODES_PER_FILE = 500  # some 20 MB; LeRobot's limit is 100
BOOKKEEPING = {"timestamp": Feature(dtype="float32", shape=[1], names=None)} | {
    key: Feature(dtype="int64", shape=[1], names=None)
    for key in ("frame_index", "episode_index", "index", "task_index")
}


@dataclass(frozen=True)
class Piece:
    """An episode to be. A video that lies in the new dataset's folder is moved, others copied."""

    columns: dict[str, Any]  # with task_index; the writer numbers and times the rows
    clips: dict[str, Clip]

    @classmethod
    def of(cls, rows: pa.Table, clips: dict[str, Clip]) -> "Piece":
        return cls(dict(zip(rows.column_names, rows.columns, strict=True)), clips)


def require_plain_video(dataset: Dataset) -> None:
    for key, feature in dataset.info.features.items():
        if feature.dtype == "image":
            raise RobotdError(
                f"{dataset.root} holds {key} as single images, and robotd writes videos. Convert "
                "it with `lerobot-edit-dataset --operation.type=convert_image_to_video`."
            )
        if feature.info.get("is_depth_map") or feature.info.get("video.is_depth_map"):
            raise RobotdError(
                f"{key} in {dataset.root} is a depth map, which robotd cannot write. Remove it "
                "with `lerobot-edit-dataset --operation.type=remove_feature`."
            )


def write(
    root: Path, like: Info, tasks: list[str], pieces: list[Piece], progress: Progress
) -> None:
    """`like` gives the robot, the frame rate and the features."""
    import pandas as pd  # LeRobot finds a task's text only as a pandas index

    info = like.model_copy(update={"features": like.features | BOOKKEEPING})
    tables, entries = _write_tables(root, info, tasks, pieces)
    for key in info.videos:
        _place_videos(root, key, info.fps, pieces, entries)
    _write_episodes(root, entries)
    index = pd.Index(tasks, name="task")
    pd.DataFrame({"task_index": range(len(tasks))}, index).to_parquet(root / TASKS)
    _write_info(root, info, tables, len(tasks))

    written = Dataset(root)
    scan = scan_videos(written, progress)
    problems = table_problems(written) + scan.problems
    require_none(problems, "The new dataset failed its check, so nothing was written:")

    overall: dict[str, Stats] = {}
    for key, feature in info.features.items():
        if feature.numeric:
            values = [numbers(table, key) for table in tables]
            each = [of_numbers(part, feature.shape) for part in values]
            overall[key] = of_numbers(np.concatenate(values), feature.shape)
        elif key in info.videos:
            colours = [scan.colours[episode, key] for episode in range(len(tables))]
            each = list(map(of_pictures, colours, map(len, tables)))
            overall[key] = of_pictures(np.sum(colours, axis=0), written.info.total_frames)
        else:
            continue
        for entry, stats in zip(entries, each, strict=True):
            entry |= {f"stats/{key}/{name}": value for name, value in stats.items()}
    _write_episodes(root, entries)
    (root / STATS).write_text(json.dumps(overall, indent=4))


def _write_tables(
    root: Path, info: Info, tasks: list[str], pieces: list[Piece]
) -> tuple[list[pa.Table], list[dict[str, Any]]]:
    tables, entries, first = [], [], 0
    stored = {key: feature for key, feature in info.features.items() if key not in info.videos}
    for episode, piece in enumerate(pieces):
        count = np.arange(len(piece.columns["task_index"]))
        columns = {"timestamp": count / info.fps, "frame_index": count} | piece.columns
        columns |= {"episode_index": np.full(len(count), episode), "index": first + count}
        table = pa.table({key: _typed(columns[key], feature) for key, feature in stored.items()})
        tables.append(table)
        entries.append(
            {
                "episode_index": episode,
                "tasks": [tasks[index] for index in table["task_index"].unique().to_pylist()],
                "length": len(count),
                **_prefixed("data", _place(episode // EPISODES_PER_FILE)),
                "dataset_from_index": first,
                "dataset_to_index": first + len(count),
                **_prefixed("meta/episodes", _place(0)),
            }
        )
        first += len(count)
    for number, start in enumerate(range(0, len(tables), EPISODES_PER_FILE)):
        path = _prepared(root / DATA_PATH.format(**_place(number)))
        with pq.ParquetWriter(path, tables[0].schema) as file:
            for table in tables[start : start + EPISODES_PER_FILE]:
                file.write_table(table)  # a row group for each episode, as LeRobot streams them
    return tables, entries


def _typed(values: Any, feature: Feature) -> Any:
    """As LeRobot declares the column, however another version stored it."""
    if feature.dtype == "string":
        return pa.array(np.asarray(values), pa.string())
    if not feature.numeric or len(feature.shape) > 1:
        return values
    if not isinstance(values, np.ndarray):
        while hasattr(values.type, "value_type"):
            values = pa.chunked_array([values.combine_chunks().flatten()])
    flat = pa.array(np.asarray(values).astype(feature.dtype).ravel())
    return flat if feature.shape == [1] else pa.FixedSizeListArray.from_arrays(flat, *feature.shape)


def _place_videos(
    root: Path, key: str, fps: float, pieces: list[Piece], entries: list[dict[str, Any]]
) -> None:
    """Files are never joined, so none is rewritten and no two encoders share a stream."""
    placed: dict[tuple[Path, int], tuple[Path, dict[str, int]]] = {}
    uses: Counter[Clip] = Counter()
    for piece, entry in zip(pieces, entries, strict=True):
        # A repeated episode gets a file of its own: LeRobot's editing tools assume no overlap.
        clip = piece.clips[key]
        if (name := (clip.path, uses[clip])) not in placed:
            place = _place(len(placed))
            path = _prepared(root / VIDEO_PATH.format(video_key=key, **place))
            if uses[clip]:
                shutil.copyfile(placed[clip.path, 0][0], path)
            elif clip.path.is_relative_to(root):
                clip.path.rename(path)
            else:
                shutil.copyfile(clip.path, path)
            placed[name] = path, place
        uses[clip] += 1
        end_s = entry["length"] / fps if clip.end_s is None else clip.end_s
        times = {"from_timestamp": clip.start_s, "to_timestamp": end_s}
        entry |= _prefixed(f"videos/{key}", placed[name][1] | times)


def _write_episodes(root: Path, entries: list[dict[str, Any]]) -> None:
    pq.write_table(pa.Table.from_pylist(entries), _prepared(root / EPISODES))


def _write_info(root: Path, info: Info, tables: list[pa.Table], tasks: int) -> None:
    described = {
        "codebase_version": "v3.0",
        "robot_type": info.robot_type,
        "total_episodes": len(tables),
        "total_frames": sum(map(len, tables)),
        "total_tasks": tasks,
        "chunks_size": FILES_PER_CHUNK,
        "fps": info.fps,
        "splits": {"train": f"0:{len(tables)}"},
        "data_path": DATA_PATH,
        "video_path": VIDEO_PATH if info.videos else None,
        "features": info.model_dump(exclude_unset=True)["features"],
    }
    (root / INFO).write_text(json.dumps(described, indent=4))


def _place(number: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(number, FILES_PER_CHUNK), strict=True))


def _prefixed(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}


def _prepared(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
