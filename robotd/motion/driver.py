"""The one interface through which anything moves the arm."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from robotd.arm import Pose
from robotd.protocol.frames import DriverName
from robotd.protocol.settings import Settings
from robotd.vision.pictures import Picture
from robotd.vision.tube import Sight, TubePose

type Note = tuple[str, dict[str, Any]]  # an event's kind and data


@dataclass(frozen=True)
class Senses:
    tick: int
    t: float
    state: Pose
    action: Pose  # the last goal sent
    holding: bool
    pictures: dict[str, Picture]
    sight: Sight | None
    settings: Settings

    @property
    def tube(self) -> TubePose | None:
        return self.sight.tube if self.sight else None

    def copy(self) -> "Senses":
        return replace(self, state=self.state.copy(), action=self.action.copy())


@dataclass(frozen=True)
class Step:
    goal: Pose
    waiting: bool = False  # for inference or a person; such ticks count toward no timer
    done: bool = False
    release: bool = False  # the arm lies in its park pose, so torque may go off
    failure: str = ""  # why the driver cannot go on
    notes: list[Note] = field(default_factory=list)


class Driver(Protocol):
    @property
    def name(self) -> DriverName: ...
    def step(self, senses: Senses) -> Step: ...


class Hold:
    """Repeats the last goal. The measured pose would make loaded joints sag and jaws let go."""

    name: DriverName = "system"

    def step(self, senses: Senses) -> Step:
        return Step(senses.action)
