"""A person drives, through a leader arm that may stand anywhere when they take over."""

from collections.abc import Callable

import numpy as np

from robotd.arm import Pose
from robotd.motion.driver import Senses, Step
from robotd.protocol.frames import DriverName

LEAP = 45.0  # in one tick: no hand did that, but the wrap at 0/4095 does
BEGUN_BY = 1.0
MOVED_BY = 2.0


class Human:
    """The follower never moves further than the hand does.

    A joint waits while the leader's comes toward it, and follows once they have met. Movement the
    other way is followed at once. So the two end up in the same pose, as in teleoperation.
    """

    name: DriverName = "human"

    def __init__(self, leader: Callable[[], Pose | None], patience_s: float | None) -> None:
        self._leader, self._patience_s = leader, patience_s
        self._last: Pose | None = None
        self._start: Pose | None = None
        self._rest: tuple[float, Pose | None] | None = None  # since when the leader lies where
        self._begun = False

    def step(self, senses: Senses) -> Step:
        hand, last = self._leader(), self._last
        self._last = hand
        if self._left_alone(senses.t, hand):
            failure = f"Nobody moved the leader arm for {self._patience_s:g} s."
            return Step(senses.action, waiting=True, failure=failure)
        if hand is None:
            return Step(senses.action, waiting=True)
        if last is None or np.abs(hand - last).max() > LEAP:
            self._anchor, self._gap = senses.action, senses.action - hand
        # The gap shrinks only on new ground, so a trembling hand does not make the arm creep.
        self._gap = (self._anchor - hand).clip(np.minimum(self._gap, 0), np.maximum(self._gap, 0))
        goal = hand + self._gap
        self._start = goal if self._start is None else self._start
        self._begun |= bool(np.abs(goal - self._start).max() > BEGUN_BY)
        return Step(goal, waiting=not self._begun)

    def _left_alone(self, t: float, hand: Pose | None) -> bool:
        since_t, at = self._rest = self._rest or (t, hand)
        if hand is not None and (at is None or np.abs(hand - at).max() > MOVED_BY):
            since_t, _ = self._rest = t, hand
        return self._patience_s is not None and t - since_t > self._patience_s
