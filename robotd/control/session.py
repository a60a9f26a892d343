"""A session's plan and results: who drives next, where the tube goes, what came of each run."""

from math import pi, radians, remainder

import numpy as np

from robotd.arm import Pose
from robotd.control.run import Run
from robotd.control.tally import Tally
from robotd.protocol.commands import RESULTS_PER_REPLY, SessionStatus
from robotd.protocol.frames import PolicyInfo
from robotd.protocol.marks import marked
from robotd.protocol.sessions import (
    COUNTED,
    HIDDEN,
    TUBE_STAGES,
    ChunkMode,
    Mark,
    PolicySpec,
    Progress,
    RunResult,
    SessionSpec,
)
from robotd.vision.tube import TubePose
from robotd.workspace.rig import Area

FAULTS_IN_A_ROW = 10
ASTRAY_M, ASTRAY_RAD = 0.02, radians(25)  # more than a reset is ever off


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
        self.first_run = progress.last_run + 1
        self.stages = spec.stages or list(TUBE_STAGES)
        self.tally = Tally(spec, progress.record)
        self._earlier = progress.record
        self._faults_in_a_row = 0
        self._fetched_for = 0
        self._ended = False

    @property
    def complete(self) -> bool:
        """No further run will start."""
        return self.tally.complete or self._ended or not self.active

    @property
    def blind(self) -> bool:
        return self.spec.blind and self.active

    @property
    def next_run(self) -> int:
        return self.first_run + len(self.results)

    def next_policy(self) -> PolicySpec:
        """Each round runs every policy once, in a seeded order. An uncounted run is repeated."""
        policies, chance = (
            self.spec.policies,
            self._chance(self.spec.order_seed or self.spec.seed, 0),
        )
        order = (policies[int(index)] for index in chance.permutation(len(policies)))
        return next(policy for policy in order if self.tally.owes(policy.name))

    def next_spot(self, area: Area) -> TubePose:
        between = self._chance(self.spec.seed, 1).uniform
        return TubePose(between(*area.x_m), between(*area.y_m), between(-pi, pi))

    def fetches(self, tube: TubePose | None, area: Area) -> bool:
        """Policies that are compared meet the same poses. The expert gets one go at that a run."""
        spot = self.next_spot(area)
        if not (tube and self.spec.rescue and self.spec.policies[1:]):
            return False
        astray = np.linalg.norm(tube.point(0) - spot.point(0)) > ASTRAY_M
        turned = abs(remainder(tube.heading - spot.heading, 2 * pi)) > ASTRAY_RAD
        again, self._fetched_for = self._fetched_for == self.next_run, self.next_run
        return bool(astray or turned) and not again

    def scene_request(self) -> str:
        if all(map(self.tally.owes, self.tally.record)):
            return "Set the scene up for the next run."
        return f"Set the scene up again as it was for round {self.tally.round + 1}."

    def add(self, result: RunResult) -> None:
        self.results.append(result)
        self.tally.enter([result])
        if result.outcome in COUNTED:
            self._faults_in_a_row = 0

    def correct(self, run: int, mark: Mark) -> None:
        self.results[run - self.first_run] = marked(self.results[run - self.first_run], mark)
        self.tally = Tally(self.spec, self._earlier, self.results)

    def note_fault(self, reason: str) -> None:
        self._faults_in_a_row += 1
        if self._faults_in_a_row == FAULTS_IN_A_ROW:
            self.fail(f"There were {FAULTS_IN_A_ROW} faults with no run between them. {reason}")

    def fail(self, reason: str) -> None:
        if not self.complete:
            self.error = reason
        self._ended = True  # even if a mark opens a round again

    def status(self, run: Run | None, results_from: int | None) -> SessionStatus:
        start = len(self.results) if results_from is None else results_from
        results = self.results[start : start + RESULTS_PER_REPLY]
        return SessionStatus(
            name=self.spec.name,
            active=self.active,
            planned=self.spec.runs * len(self.spec.policies),
            counted=self.tally.counted,
            run=run.number if run else None,
            policy=(HIDDEN if self.blind else run.policy.name) if run else None,
            chunk_mode=self.mode,
            engines=sorted({it.engine.told() for it in self.policies.values() if it.engine}),
            error=self.error,
            assists=self.assists,
            results=[result.hidden() for result in results] if self.blind else results,
            runs=(self.first_run, run.number if run else self.next_run - 1),
            blind=self.blind,
            decided=self.tally.decided,
            stages=self.stages,
            graded=bool(self.spec.stages),
        )

    def _chance(self, seed: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.tally.round, purpose])
