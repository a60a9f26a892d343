"""A session's plan and its tally: who drives next, where the tube goes, what came of each run."""

from collections import Counter
from math import pi

import numpy as np

from robotd.arm import Pose
from robotd.control.run import Run
from robotd.protocol.commands import RESULTS_PER_REPLY, SessionStatus
from robotd.protocol.frames import PolicyInfo
from robotd.protocol.sessions import (
    COUNTED,
    ChunkMode,
    PolicySpec,
    Progress,
    RunResult,
    SessionSpec,
)
from robotd.vision.tube import TubePose
from robotd.workspace.rig import Area

FAULTS_IN_A_ROW = 10


class Session:
    def __init__(self, spec: SessionSpec, home: Pose, progress: Progress) -> None:
        self.spec, self.home = spec, home
        self.results: list[RunResult] = []
        self.policies: dict[str, PolicyInfo] = {}  # filled once they are loaded
        self.mode: ChunkMode | None = progress.chunk_mode
        self.scene_is_set = True
        self.error: str | None = None
        self.active = True
        self.assists = 0
        self._earlier_runs = progress.last_run
        self._counted = Counter(progress.counted)
        self._faults_in_a_row = 0

    @property
    def planned(self) -> int:
        return self.spec.runs * len(self.spec.policies)

    @property
    def complete(self) -> bool:
        """No further run will start."""
        return self._round >= self.spec.runs or self.error is not None

    @property
    def next_run(self) -> int:
        return self._earlier_runs + len(self.results) + 1

    @property
    def _round(self) -> int:
        return min(self._counted[policy.name] for policy in self.spec.policies)

    def next_policy(self) -> PolicySpec:
        """Each round runs every policy once, in a seeded order. An uncounted run is repeated."""
        policies = self.spec.policies
        order = np.random.default_rng([self.spec.seed, self._round, 0]).permutation(len(policies))
        return min((policies[int(i)] for i in order), key=lambda each: self._counted[each.name])

    def next_spot(self, area: Area) -> TubePose:
        between = np.random.default_rng([self.spec.seed, self._round, 1])
        x_m, y_m = between.uniform(*area.x_m), between.uniform(*area.y_m)
        return TubePose(x_m, y_m, between.uniform(-pi, pi))

    def add(self, result: RunResult) -> None:
        self.results.append(result)
        self._counted[result.policy] += result.outcome in COUNTED
        if result.outcome in COUNTED:
            self._faults_in_a_row = 0

    def note_fault(self, reason: str) -> None:
        self._faults_in_a_row += 1
        if self._faults_in_a_row == FAULTS_IN_A_ROW:
            self.fail(f"There were {FAULTS_IN_A_ROW} faults with no run between them. {reason}")

    def fail(self, reason: str) -> None:
        if not self.complete:
            self.error = reason

    def status(self, run: Run | None, results_from: int | None) -> SessionStatus:
        start = len(self.results) if results_from is None else results_from
        return SessionStatus(
            name=self.spec.name,
            active=self.active,
            planned=self.planned,
            counted=self._counted.total(),
            run=run.number if run else None,
            policy=run.policy.name if run else None,
            chunk_mode=self.mode,
            error=self.error,
            assists=self.assists,
            results=self.results[start : start + RESULTS_PER_REPLY],
        )
