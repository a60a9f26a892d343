"""meta/robotd.json: what went into a dataset, what did not, and how to train on it."""

import json
import re
import shlex
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from robotd import __version__
from robotd.datasets.dataset import reading
from robotd.datasets.stills import Span
from robotd.protocol.checked import check
from robotd.protocol.frames import PolicyInfo
from robotd.protocol.sessions import Units

MANIFEST, SUMMARY = "meta/robotd.json", "meta/robotd.txt"
# Without it, the names and sizes of the base model's or the last version's cameras would stay.
OWN_CAMERAS = "--policy.input_features=null"
SMOLVLA = "--policy.path=lerobot/smolvla_base", OWN_CAMERAS
FROM_SCRATCH = "act", "diffusion", "vqbet"
# LeRobot uploads both the model and the training curves unless it is told not to.
STAY_LOCAL = "--policy.push_to_hub=false", "--trackio.enable=false"
# What a stored recipe may say that held only for its own run.
ANEW = (
    *(f"--dataset.{key}=null" for key in ("episodes", "exclude_episodes", "subfolder", "revision")),
    "--dataset.repo_type=dataset",
    "--resume=false",
    "--job.target=local",
    "--save_checkpoint_to_hub=false",
)


class Source(BaseModel):
    episode: int
    type: str
    path: Path  # of a run or a dataset
    source_episode: int | None = None  # in that dataset
    ranges: list[Span]  # of the source's frames, counted from 0
    frames: int
    repeat: int = 0  # 1 and 2 are the further copies of a success


class Row(BaseModel):
    type: str
    runs: int | None  # None for episodes from a dataset
    episodes: int
    frames: int


class Manifest(BaseModel):
    version: Literal[1] = 1
    robotd: str = __version__
    path: Path
    units: Units | None
    scaled: bool = False  # the runs' pictures are scaled down to its size
    grade: str | None = None
    control_seed: int | None = None
    table: list[Row]
    left_out: list[str] = []  # runs, each with its reason
    frames_left_out: dict[str, int]  # of what was used, by reason
    notes: list[str]
    sources: list[Source]
    run_ids: list[str]  # of every run in it, its base's included
    train_command: str | None  # None without cameras

    def store(self, root: Path) -> None:
        (root / MANIFEST).write_text(self.model_dump_json(), encoding="utf-8")
        (root / SUMMARY).write_text(self.text() + "\n", encoding="utf-8")

    def text(self) -> str:
        total = Row(
            type="total",
            runs=sum(row.runs or 0 for row in self.table) or None,
            episodes=len(self.sources),
            frames=sum(row.frames for row in self.table),
        )
        table = [f"{'type':<14}{'runs':>6}{'episodes':>10}{'frames':>10}"] + [
            f"{row.type:<14}{row.runs or '':>6}{row.episodes:>10}{row.frames:>10,}"
            for row in (*self.table, total)
        ]
        frames = [f"{count:>7,}  {why}" for why, count in self.frames_left_out.items() if count]
        sections = {
            "Sources (frames count from 0):": self._sources(),
            "Runs left out:": self.left_out,
            "Frames left out:": frames,
            f"{self.path}:": table,
            "Notes:": self.notes,
            "Train with:": [self.train_command] if self.train_command else [],
        }
        return "\n\n".join(
            "\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines
        )

    def _sources(self) -> list[str]:
        base = [source for source in self.sources if source.type == "base"]
        lines = [f"episodes 0-{len(base) - 1}: {base[0].path}, unchanged"] if base else []
        for source in self.sources[len(base) :]:
            ranges = ", ".join(f"{a}-{b - 1}" if b - a > 1 else str(a) for a, b in source.ranges)
            what = f"{source.type}, {source.path}, " if source.source_episode is None else ""
            copy = f" (copy {source.repeat + 1})" if source.repeat else ""
            lines.append(f"episode {source.episode}: {what}frames {ranges}{copy}")
        return lines


class Lineage(BaseModel):
    """What a dataset hands on to those that are made from it."""

    version: Literal[1] = 1
    units: Units | None = None
    scaled: bool = False
    run_ids: list[str] = []

    @classmethod
    def of(cls, root: Path) -> "Lineage":
        with reading(root / MANIFEST) as path:
            stored = json.loads(path.read_bytes()) if path.exists() else {}
        return check(cls, stored, str(path))


def tabulate(sources: list[Source]) -> list[Row]:
    rows = []
    for name in dict.fromkeys(source.type for source in sources):
        group = [source for source in sources if source.type == name]
        runs = sum(source.source_episode is None and not source.repeat for source in group)
        frames = sum(source.frames for source in group)
        rows.append(Row(type=name, runs=runs or None, episodes=len(group), frames=frames))
    return rows


def train_command(out: Path, like: PolicyInfo | None = None, checkpoint: str = "") -> str:
    """From where `like` started and as long, so that the two differ only in their data."""
    name = re.sub(r"\W+", "-", out.resolve().name, flags=re.ASCII).strip("-") or "dataset"
    policy: tuple[str, ...] = SMOLVLA
    if like and like.training and (recipe := like.training.recipe) and Path(recipe).is_file():
        policy = f"--config_path={recipe}", *ANEW
        policy += () if like.training.renamed else (OWN_CAMERAS,)
    elif like and like.kind in FROM_SCRATCH:
        policy = (f"--policy.type={like.kind}",)
    elif like and like.kind not in ("smolvla", "remote"):
        policy = (f"--policy.path={checkpoint}",)  # its base model is not known
    dataset = f"--dataset.repo_id=local/{name}", f"--dataset.root={out.resolve()}"
    output = f"--output_dir=outputs/train/{name}"
    return shlex.join(["lerobot-train", *dataset, *policy, output, *STAY_LOCAL])
