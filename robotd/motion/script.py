"""A driver written as a generator: it yields one goal a tick and reads `self.now` in between."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from robotd.arm import GRIPPER, Pose
from robotd.arm.geometry import Geometry
from robotd.motion.driver import Note, Senses, Step
from robotd.motion.paths import Via, path, raised, with_gripper
from robotd.protocol import TICK_HZ
from robotd.protocol.frames import DriverName

type Goals = Iterator[Pose]

CLEAR_HEIGHT_M = 0.06
RISE_M_S = 0.1


class GiveUp(Exception):
    """Ends a script; the message tells the operator why."""


class Script(ABC):
    name: DriverName = "system"
    now: Senses

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self._notes: list[Note] = []
        self._goals = self.run()

    @abstractmethod
    def run(self) -> Goals: ...

    def step(self, senses: Senses) -> Step:
        self.now, self._notes = senses, []
        try:
            return Step(next(self._goals), notes=self._notes)
        except StopIteration:
            return Step(senses.action, done=True, notes=self._notes)
        except GiveUp as reason:
            return Step(senses.action, failure=str(reason), notes=self._notes)

    def note(self, kind: str, **data: object) -> None:
        self._notes.append((kind, data))

    def wait(self, seconds: float) -> Goals:
        for _ in range(round(seconds * TICK_HZ)):
            yield self.now.action

    def travel(self, target: Pose, pace: float = 1.0) -> Goals:
        """Up, across and down to `target`, clear of what lies on the table."""
        start = self.now.action
        vias = [Via(target)]
        if np.abs(target - start)[:GRIPPER].max() > 8:
            leave = raised(self.geometry, start, CLEAR_HEIGHT_M, RISE_M_S)
            arrive = raised(self.geometry, target, CLEAR_HEIGHT_M, vias[0].speed_m_s)
            vias = [*leave, *arrive, Via(target, RISE_M_S) if arrive else Via(target)]
        yield from path(self.geometry, start, vias, pace)

    def move_jaws(self, gripper: float) -> Goals:
        start = self.now.action
        yield from path(self.geometry, start, [Via(with_gripper(start, gripper))])

    def clear_sighting(self, within_s: float) -> Goals:
        """Hold until a picture taken from now on shows the whole tube."""
        since = self.now.t
        while not ((tube := self.now.tube) and tube.clear and tube.t >= since):
            if self.now.t - since > within_s:
                raise GiveUp("The overhead camera does not show the whole tube on the table.")
            yield self.now.action
