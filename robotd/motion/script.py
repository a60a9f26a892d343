"""A driver written as a generator: it yields one goal a tick and reads `self.now` in between."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from operator import attrgetter

import numpy as np
from pydantic_core import to_jsonable_python

from robotd.arm import GRIPPER, Pose
from robotd.arm.geometry import Geometry
from robotd.motion.driver import Note, Senses, Step
from robotd.motion.follower import Follower
from robotd.motion.paths import Via, path, raised, with_gripper
from robotd.protocol import TICK_HZ, TICK_S
from robotd.protocol.frames import DriverName
from robotd.vision.tube import Sight

type Goals = Iterator[Pose]
type Attempt = Generator[Pose, None, bool]

DAEMONS_EVENTS = ("phase", "verdict", "result", "settings", "chunk", "late_chunk")
CLEAR_HEIGHT_M = 0.06
RISE_M_S = 0.1
LEAD = 3.0  # the closing goal stays this near to the jaws, which bounds the force at contact
CLOSE_TICKS = 10 * TICK_HZ
CONTACT_TICKS, CONTACT_WITHIN = 4, 0.3  # jaws that move less than this have met something


def _listed(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


class GiveUp(Exception):
    """Ends a script; the message tells the operator why."""


class Script(ABC):
    name: DriverName = "system"
    now: Senses
    releases = False  # torque, once it has come to its end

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
            return Step(senses.action, done=True, release=self.releases, notes=self._notes)
        except GiveUp as reason:
            return Step(senses.action, failure=str(reason), notes=self._notes)

    def note(self, kind: str, **data: object) -> None:
        if kind in DAEMONS_EVENTS:
            raise ValueError(f"{kind} is one of robotd's own events")
        self._notes.append((str(kind), to_jsonable_python(data, fallback=_listed)))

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

    def look(self, within_s: float, enough: Callable[[Sight], bool] = attrgetter("clear")) -> Goals:
        """Hold until a picture taken from now on shows enough: by default, the whole tube."""
        since = self.now.t
        while not ((sight := self.now.sight) and sight.t >= since and enough(sight)):
            if self.now.t - since > within_s:
                raise GiveUp((sight.doubt if sight else "") or "The overhead camera lags behind.")
            yield self.now.action

    def squeezed(self, contact: float) -> float:
        """The jaws' next goal on their way to `grip.squeeze` past `contact`."""
        grip, goal = self.now.settings.grip, self.now.action[GRIPPER]
        most = grip.close_speed * TICK_S
        return float(goal + np.clip(contact - grip.squeeze - goal, -most, most))

    def close_jaws(self, poses: Iterable[Pose], empty: float, follower: Follower) -> Attempt:
        """Close, along `poses`, until contact. False if the jaws get as far as `empty`."""
        recent: deque[float] = deque(maxlen=CONTACT_TICKS)
        for pose in poses:
            position, goal = self.now.state[GRIPPER], self.now.action[GRIPPER]
            if position < empty:
                break
            # Only jaws that are being pushed can show contact; at first they have yet to start.
            if position - goal > min(LEAD, position) - CONTACT_WITHIN:
                recent.append(position)
            if len(recent) == CONTACT_TICKS and np.ptp(recent) < CONTACT_WITHIN:
                return True
            goal = max(goal - self.now.settings.grip.close_speed * TICK_S, position - LEAD, 0)
            yield follower.goal(with_gripper(pose, goal), self.now.state)
        return False
