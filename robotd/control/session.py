"""A session's plan and its tally: who drives next, where the tube goes, what came of each run."""

from math import pi

import numpy as np

from robotd.arm import Pose
from robotd.control.run import Run
from robotd.protocol.commands import RESULTS_PER_REPLY, SessionStatus
from robotd.protocol.frames import PolicyInfo
from robotd.protocol.sessions import COUNTED, ChunkMode, PolicySpec, RunResult, SessionSpec
from robotd.vision.tube import TubePose
from robotd.workspace.rig import Area

FAULTS_IN_A_ROW = 3


class Session:
    def __init__(self, spec: SessionSpec, home: Pose) -> None:
        self.spec, self.home = spec, home
        self.results: list[RunResult] = []
        self.policies: dict[str, PolicyInfo] = {}  # filled once they are loaded
        self.mode: ChunkMode | None = None
        self.error: str | None = None
        self.active = True
        self.assists = 0
        self._counted = 0

    @property
    def planned(self) -> int:
        return self.spec.runs * len(self.spec.policies)

    @property
    def complete(self) -> bool:
        """No further run will start."""
        return self._counted >= self.planned or self.error is not None

    def next_policy(self) -> PolicySpec:
        """Each round runs every policy once, in a seeded order. An uncounted run is repeated."""
        round_, turn = divmod(self._counted, len(self.spec.policies))
        order = np.random.default_rng([self.spec.seed, round_, 0]).permutation(
            len(self.spec.policies)
        )
        return self.spec.policies[int(order[turn])]

    def next_spot(self, area: Area) -> TubePose:
        between = np.random.default_rng(
            [self.spec.seed, self._counted // len(self.spec.policies), 1]
        )
        x_m, y_m = between.uniform(*area.x_m), between.uniform(*area.y_m)
        return TubePose(x_m, y_m, between.uniform(-pi, pi))

    def add(self, result: RunResult) -> None:
        self.results.append(result)
        self._counted += result.outcome in COUNTED
        if [each.outcome for each in self.results[-FAULTS_IN_A_ROW:]] == [
            "fault"
        ] * FAULTS_IN_A_ROW:
            self.fail(f"{FAULTS_IN_A_ROW} runs in a row ended in a fault. {result.reason}")

    def fail(self, reason: str) -> None:
        if not self.complete:
            self.error = reason

    def status(self, run: Run | None, results_from: int | None) -> SessionStatus:
        start = len(self.results) if results_from is None else results_from
        return SessionStatus(
            name=self.spec.name,
            active=self.active,
            planned=self.planned,
            counted=self._counted,
            run=run.number if run else None,
            policy=run.policy.name if run else None,
            chunk_mode=self.mode,
            error=self.error,
            assists=self.assists,
            results=self.results[start : start + RESULTS_PER_REPLY],
        )
