"""How a checkpoint was trained, as far as the files around it tell."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.frames import Training
from robotd.workspace.config import Workspace
from robotd.workspace.files import read

RECIPE = "train_config.json"
NOT_HERE = RobotdError, OSError, RuntimeError, ValueError  # its paths are the trainer's computer's


class Start(BaseModel):
    pretrained_path: str | None = None
    use_relative_actions: bool = False


class Data(BaseModel):
    repo_id: str
    root: str | None = None


class Rate(BaseModel):
    fps: float


class Recipe(BaseModel):
    steps: int  # as planned
    batch_size: int
    dataset: Data
    policy: Start = Start()
    rename_map: dict[str, str] = {}


class Reached(BaseModel):
    step: int
    dp_world_size: int = 1


def lerobot_home() -> Path:
    cache = Path(os.getenv("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    return Path(os.getenv("HF_LEROBOT_HOME", Path(os.getenv("HF_HOME", cache), "lerobot")))


def trained_fps(folder: Path, workspace: Workspace) -> float | None:
    """Only its dataset says so, if that is on this machine."""
    with suppress(*NOT_HERE):
        data = read(Recipe, folder / RECIPE).dataset
        root = workspace.path(data.root or str(lerobot_home() / data.repo_id))
        return read(Rate, root / "meta" / "info.json").fps
    return None


def training_of(folder: Path, workspace: Workspace, on_hub: bool) -> Training | None:
    """More steps alone can make a second version look better."""
    steps = samples = 0
    seen: set[Path] = set()
    at = folder.resolve()
    with suppress(*NOT_HERE):  # the line ends at a model from the Hub, or one that is gone
        while at not in seen:
            seen.add(at)
            recipe = read(Recipe, at / RECIPE)
            state = at.parent / "training_state" / "training_step.json"
            reached = read(Reached, state) if state.exists() else Reached(step=recipe.steps)
            steps += reached.step
            samples += reached.step * recipe.batch_size * reached.dp_world_size
            at = workspace.path(recipe.policy.pretrained_path or str(at)).resolve()
    own = None if on_hub else str(folder.resolve() / RECIPE)
    if not steps:
        return None
    last = read(Recipe, folder / RECIPE)
    relative, renamed = last.policy.use_relative_actions, bool(last.rename_map)
    return Training(steps=steps, samples=samples, relative=relative, renamed=renamed, recipe=own)
