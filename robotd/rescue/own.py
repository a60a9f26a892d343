"""A workspace's rescue skill. An error in a user's own ends the rescue, not the daemon."""

import hashlib
import runpy
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from robotd.arm.geometry import Geometry
from robotd.errors import RobotdError
from robotd.motion.driver import Senses, Step
from robotd.protocol.frames import DriverName
from robotd.rescue.skill import Rescue
from robotd.workspace.config import Workspace
from robotd.workspace.rig import Rig

LONGEST_S = 180.0  # five tries at the slowest settings take under half of that
YIELD_WITHIN_S = 1.0


@dataclass(frozen=True)
class Skill:
    kind: type[Rescue] = Rescue
    label: str | None = None

    @classmethod
    def of(cls, workspace: Workspace) -> "Skill":
        if not (name := workspace.skill_file().skill):
            return cls()
        path = workspace.root / "skills" / f"{name.removesuffix('.py')}.py"
        if not path.is_file():
            valid = ", ".join(sorted(file.stem for file in path.parent.glob("*.py"))) or "none"
            raise RobotdError(
                f"skills/rescue.toml names {path}, which is missing. Skills: {valid}."
            )
        try:
            kind = runpy.run_path(str(path)).get("Skill")
        except (Exception, SystemExit) as error:
            raise RobotdError(f"{path} does not load. {_described(error)}") from None
        if not (isinstance(kind, type) and issubclass(kind, Rescue)):
            raise RobotdError(f"{path} needs a `class Skill(Rescue)`. See the manual.")
        return cls(kind, f"{path.stem} {hashlib.sha256(path.read_bytes()).hexdigest()[:12]}")


class Expert:
    name: DriverName = "expert"

    def __init__(self, skill: Skill, geometry: Geometry, rig: Rig) -> None:
        self._make = partial(skill.kind, geometry, rig)
        self._script: Rescue | None = None
        self._since_t = 0.0
        self._deadline = _in_time if skill.label else nullcontext

    def step(self, senses: Senses) -> Step:
        try:
            with self._deadline():
                if not self._script:
                    self._script, self._since_t = self._make(), senses.t
                # It gets copies, as changing the last goal in place would get round the limiter.
                step = self._script.step(senses.copy())
            to_json((step.failure, step.notes))  # or the recording would fail on them
            goal = np.array(step.goal, float)
            if goal.shape != senses.action.shape:
                raise ValueError(f"it yielded {step.goal!r:.60}, not six numbers")
        except (Exception, SystemExit) as error:
            return Step(senses.action, failure=f"The skill failed. {_described(error)}")
        late = senses.t - self._since_t > LONGEST_S
        ended = "The skill ended without lifting the tube." if step.done or late else ""
        return Step(goal, failure=step.failure or ended, notes=step.notes)


@contextmanager
def _in_time() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise SystemExit(f"it did not yield for {YIELD_WITHIN_S:g} s")  # past `except Exception`

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, YIELD_WITHIN_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _described(error: BaseException) -> str:
    own = [at for at in traceback.extract_tb(error.__traceback__) if "/skills/" in at.filename]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error!s:.300}{where}.".encode(errors="replace").decode()
