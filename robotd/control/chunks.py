"""The policy as a driver: asks the inference worker for chunks and plays them."""

from collections import deque
from math import ceil

import numpy as np

from robotd.arm import Vector
from robotd.inference.link import Thinker
from robotd.inference.messages import Chunk, Request
from robotd.motion.driver import Note, Senses, Step
from robotd.protocol import TICK_HZ, TICK_S
from robotd.protocol.frames import DriverName, PolicyInfo, expiry_s
from robotd.protocol.sessions import ChunkMode

BLEND_STEPS = 8
LATE_IN_A_ROW = 3
FRESH_S = 0.12  # the policy is shown no older picture


def choose_mode(policies: list[PolicyInfo]) -> ChunkMode:
    """One mode for all that are compared: overlap only if each thinks within half a chunk."""
    fast = all(info.latency_s < info.chunk_steps * TICK_S / 2 for info in policies)
    return "overlap" if fast else "sequential"


class PolicyDriver:
    name: DriverName = "policy"

    def __init__(
        self,
        thinker: Thinker,
        policy: str,
        info: PolicyInfo,
        mode: ChunkMode,
        handover: int,
        run: int,
    ) -> None:
        self._thinker, self._policy, self._info, self._mode = thinker, policy, info, mode
        self._handover, self._run = handover, run
        self._expiry_s = expiry_s(info.latency_s)
        self._delay = ceil(info.latency_s * TICK_HZ) + 1  # in ticks, as last seen
        self._history: deque[Senses] = deque(maxlen=info.history)
        self._played = 0
        self._chunk: Vector = np.empty((0, 6))
        self._chunk_start = 0  # `_played` at its observation
        self._asked: tuple[Request, float] | None = None
        self._late = 0

    def step(self, senses: Senses) -> Step:
        self._history.append(senses)
        notes = [self._take(chunk, senses) for chunk in self._thinker.chunks()]
        if self._asked and senses.t - self._asked[1] > self._expiry_s:
            self._asked, self._late = None, self._late + 1
            if self._late == LATE_IN_A_ROW:
                failure = (
                    f"The policy sent no actions within {self._expiry_s:.0f} s, {self._late} times."
                )
                return Step(senses.action, waiting=True, failure=failure, notes=notes)
        index = self._played - self._chunk_start
        fresh = all(senses.t - picture.t <= FRESH_S for picture in senses.pictures.values())
        if not self._asked and index >= self._ask_at() and fresh:
            self._ask(senses, len(self._chunk) - index)
        if index >= len(self._chunk):
            return Step(senses.action, waiting=True, notes=notes)
        self._played += 1
        return Step(self._chunk[index], notes=notes)

    def _ask_at(self) -> int:
        if self._mode == "sequential":
            return len(self._chunk)
        in_time = len(self._chunk) - ceil(1.25 * self._delay) - BLEND_STEPS
        return min(in_time, self._info.execute_steps - self._delay)

    def _ask(self, senses: Senses, left: int) -> None:
        seen = [self._history[0]] * (self._info.history - len(self._history)) + [*self._history]
        request = Request(
            policy=self._policy,
            handover=self._handover,
            run=self._run,
            tick=senses.tick,
            played=self._played,
            delay=min(self._delay, left),
            states=[each.state.tolist() for each in seen],
            cameras=list(senses.pictures),
        )
        self._asked = request, senses.t
        self._thinker.ask(
            request, [each.pictures[name] for each in seen for name in request.cameras]
        )

    def _take(self, chunk: Chunk, senses: Senses) -> Note:
        about = {"handover": chunk.handover, "tick": chunk.tick}
        if not self._asked:
            return "late_chunk", about
        request, asked_t = self._asked
        wanted = (chunk.handover, chunk.tick) == (request.handover, request.tick)
        if not wanted or senses.t - asked_t > self._expiry_s:
            return "late_chunk", about
        actions = np.array(chunk.actions)
        if self._mode == "sequential":
            actions = actions[: self._info.execute_steps]
        # What was played since the observation is skipped; the rest fades in over the old chunk.
        fresh = actions[self._played - request.played :]
        old = self._chunk[self._played - self._chunk_start :][: min(BLEND_STEPS, len(fresh))]
        share = np.linspace(0, 1, len(old) + 2)[1:-1, None]
        fresh[: len(old)] = share * fresh[: len(old)] + (1 - share) * old
        self._chunk, self._chunk_start = actions, request.played
        self._asked, self._late, self._delay = None, 0, senses.tick - request.tick
        return "chunk", about | {"latency_s": round(senses.t - asked_t, 4)}
