"""Reads a LeRobot dataset, v2.1 or v3.0: its description, its tables, and where its videos lie."""

import json
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.workspace.files import read

INFO, STATS, TASKS = "meta/info.json", "meta/stats.json", "meta/tasks.parquet"
Key = Annotated[str, StringConstraints(pattern=r"^[^/.][^/]*$")]  # it may become a folder's name


class Feature(BaseModel):
    model_config = ConfigDict(extra="allow")

    dtype: str
    shape: list[int]
    names: Any = None
    info: dict[str, Any] = {}

    @model_validator(mode="after")
    def _pictures_have_a_size(self) -> Self:
        if self.dtype == "video" and (len(self.shape) != 3 or min(self.shape) < 1):
            raise ValueError("is a video, so its shape must be height, width and channels")
        return self

    @property
    def numeric(self) -> bool:
        return self.dtype.startswith(("float", "int", "uint", "bool"))

    @property
    def size(self) -> tuple[int, int]:
        """A camera's width and height. Older datasets put the channels first."""
        height, width = self.shape[:2] if self.shape[-1] <= 4 else self.shape[-2:]
        return width, height


class Info(BaseModel):
    codebase_version: Literal["v2.0", "v2.1", "v3.0"]
    robot_type: str | None = None
    total_episodes: int = 0
    total_frames: int = 0
    chunks_size: int = Field(default=1000, ge=1)
    fps: int | float = Field(gt=0, le=1000)
    data_path: str = ""
    video_path: str | None = None
    features: dict[Key, Feature]

    @property
    def videos(self) -> dict[str, Feature]:
        return {key: each for key, each in self.features.items() if each.dtype == "video"}


@dataclass(frozen=True)
class Clip:
    """One camera's pictures of one episode."""

    path: Path
    start_s: float = 0.0
    end_s: float | None = None  # None: the file's end


@dataclass(frozen=True)
class Episode:
    index: int
    length: int
    table: Path
    span: tuple[int, int] | None  # its rows in the whole dataset; only v3.0 says
    clips: dict[str, Clip]


class Dataset:
    def __init__(self, root: Path) -> None:
        if not (root / INFO).is_file():
            raise RobotdError(
                f"{root} is not a LeRobot dataset: it has no {INFO}. Name the folder that holds "
                "meta/ and data/; a dataset on the Hub has to be downloaded first."
            )
        self.root, self.info = root, read(Info, root / INFO)
        self.is_v3 = self.info.codebase_version == "v3.0"
        self.table_files = sorted(root.glob("data/*/*.parquet"))

    @cached_property
    def episodes(self) -> list[Episode]:
        """As the metadata describes them."""
        if not self.info.total_episodes:
            return []
        with reading(self.root / "meta" / ("episodes" if self.is_v3 else "episodes.jsonl")) as path:
            if not self.is_v3:
                return [self._v2_episode(entry) for entry in _lines(path)]
            files = map(pq.ParquetFile, sorted(path.glob("*/*.parquet")))
            tables = (
                file.read([name for name in file.schema_arrow.names if name[:6] != "stats/"])
                for file in files
            )
            return [self._v3_episode(entry) for table in tables for entry in table.to_pylist()]

    @cached_property
    def tasks(self) -> list[str]:
        """In the order of `task_index`."""
        with reading(self.root / (TASKS if self.is_v3 else "meta/tasks.jsonl")) as path:
            if not self.is_v3:
                found = {entry["task_index"]: entry["task"] for entry in _lines(path)}
                return [found[index] for index in range(len(found))]
            # The text is a pandas index, whose column has had several names.
            return list(pq.ParquetFile(path).read().drop_columns("task_index")[0].to_pylist())

    def rows(self, *columns: str, skip: Container[Path] = ()) -> dict[int, pa.Table]:
        """Each episode's rows, in order, with `columns` or all. Needs no metadata and no videos."""
        wanted = ["episode_index", "frame_index", *columns] if columns else None
        parts: dict[int, list[pa.Table]] = {}
        for path in (each for each in self.table_files if each not in skip):
            with reading(path):
                table = pq.ParquetFile(path).read(wanted)
                table = table.select(wanted or table.column_names)  # read() skips unknown names
                order = [("episode_index", "ascending"), ("frame_index", "ascending")]
                table = table.sort_by(order)
                found = np.unique(numbers(table, "episode_index"), True, return_counts=True)
                for episode, start, count in zip(*found, strict=True):
                    parts.setdefault(int(episode), []).append(table.slice(start, count))
        with reading(self.root / "data"):
            return {episode: pa.concat_tables(parts[episode]) for episode in sorted(parts)}

    def _v2_episode(self, entry: dict[str, Any]) -> Episode:
        index = int(entry["episode_index"])
        place = {"episode_index": index, "episode_chunk": index // self.info.chunks_size}
        clips = {
            key: Clip(self._file(self.info.video_path, video_key=key, **place))
            for key in self.info.videos
        }
        table = self._file(self.info.data_path, **place)
        return Episode(index, int(entry["length"]), table, None, clips)

    def _v3_episode(self, entry: dict[str, Any]) -> Episode:
        def place(prefix: str) -> dict[str, int]:
            return {name: int(entry[f"{prefix}/{name}"]) for name in ("chunk_index", "file_index")}

        clips = {
            key: Clip(
                self._file(self.info.video_path, video_key=key, **place(f"videos/{key}")),
                float(entry[f"videos/{key}/from_timestamp"]),
                float(entry[f"videos/{key}/to_timestamp"]),
            )
            for key in self.info.videos
        }
        table = self._file(self.info.data_path, **place("data"))
        span = int(entry["dataset_from_index"]), int(entry["dataset_to_index"])
        return Episode(int(entry["episode_index"]), int(entry["length"]), table, span, clips)

    def _file(self, template: str | None, **fields: object) -> Path:
        relative = Path((template or "").format(**fields))
        if relative.is_absolute() or ".." in relative.parts:
            raise RobotdError(f"{self.root / INFO} names {relative}, which is outside the dataset.")
        return self.root / relative


def numbers(table: pa.Table, key: str) -> Vector:
    """A column with one row for each frame. Missing values are NaN."""
    values = table[key].combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    while hasattr(values.type, "value_type"):
        values = values.flatten()
    # Through the buffer, because to_numpy() imports pandas, which takes longer than `inspect`.
    values = values.cast(pa.float64(), safe=False)
    if values.null_count:
        values = values.fill_null(np.nan)
    flat: Vector = np.frombuffer(values.buffers()[1], float, len(values), 8 * values.offset)
    return flat.reshape(len(table), -1) if len(table) else flat


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, LookupError, TypeError, ValueError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error!s:.200}"
        raise RobotdError(f"Cannot read {path} ({cause}). Copy or download it again.") from None


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
