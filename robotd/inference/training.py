"""How long a checkpoint was trained. More steps alone can make the second version look better."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.frames import Training
from robotd.workspace.config import Workspace
from robotd.workspace.files import read

RECIPE = "train_config.json"


class Start(BaseModel):
    pretrained_path: str | None = None


class Recipe(BaseModel):
    steps: int  # as planned
    batch_size: int
    policy: Start = Start()


class Reached(BaseModel):
    step: int
    dp_world_size: int = 1


def training_of(folder: Path, workspace: Workspace, on_hub: bool) -> Training | None:
    steps = samples = 0
    seen: set[Path] = set()
    at = folder.resolve()
    with suppress(RobotdError):  # the line ends at a model from the Hub, or one that is gone
        while at not in seen:
            seen.add(at)
            recipe = read(Recipe, at / RECIPE)
            state = at.parent / "training_state" / "training_step.json"
            reached = read(Reached, state) if state.exists() else Reached(step=recipe.steps)
            steps += reached.step
            samples += reached.step * recipe.batch_size * reached.dp_world_size
            at = workspace.path(recipe.policy.pretrained_path or str(at)).resolve()
    own = None if on_hub else str(folder.resolve() / RECIPE)
    return Training(steps=steps, samples=samples, recipe=own) if steps else None
