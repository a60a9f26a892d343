"""What the calibration works with: an arm that runs errands, and someone who lends a hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from robotd.control.controller import Controller
from robotd.errors import RobotdError
from robotd.motion.script import Script

Favour = Literal["support", "touch", "home", "park", "tube"]

FAVOURS: dict[Favour, str] = {
    "support": "The arm is about to go limp. Hold it, so that it cannot fall.",
    "touch": "Close the jaws by hand and stand their tips on the table, pointing down, about 20 cm "
    "in front of the base. Hold them there.",
    "home": "Hold the arm in the pose that your training episodes start from.",
    "park": "Fold the arm into its rest pose and let go. Take the tube away and clear the table "
    "35 cm around the base. Next the arm moves by itself, and taps the table.",
    "tube": "Lay the tube on the table between the jaws, crosswise, with the jaws a third of the "
    "way from its cap. Then step out of the picture: the jaws will close.",
}


class Operator(Protocol):
    def ask(self, favour: Favour, meanwhile: Callable[[], None] | None = None) -> None:
        """Returns once it is done, calling `meanwhile` over and over until then."""

    def tell(self, news: str) -> None: ...


@dataclass(frozen=True)
class Stage:
    controller: Controller
    tick: Callable[[], None]

    def perform[T: Script](self, script: T) -> T:
        """Any stop or fault ends the calibration, with the arm holding."""
        supervisor = self.controller.supervisor
        self.idle()
        supervisor.send_on(script)
        while supervisor.phase == "errand":
            self.tick()
        self.idle()
        return script

    def idle(self) -> None:
        supervisor = self.controller.supervisor
        if supervisor.phase == "idle":
            self.tick()
        if supervisor.phase != "idle":
            raise RobotdError(supervisor.message)
