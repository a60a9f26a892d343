"""One run: its clocks, its verdicts and its result."""

from functools import reduce

from robotd.control.judge import Judge
from robotd.control.sidecar import Sidecar
from robotd.control.watcher import Sample, Stillness
from robotd.motion.driver import Senses
from robotd.protocol.marks import marked
from robotd.protocol.sessions import (
    TUBE_STAGES,
    Finisher,
    Mark,
    Outcome,
    PolicySpec,
    RunResult,
    SessionSpec,
    score,
)
from robotd.vision.tube import TubePose

SEEN_WITHIN_S = 1.0  # later the policy may have moved the tube


class Run:
    def __init__(
        self,
        number: int,
        policy: PolicySpec,
        session: SessionSpec,
        judge: Judge,
        watcher: Sidecar[Sample, Stillness],
        round_: int | None = None,
    ) -> None:
        self.number, self.policy = number, policy
        self.outcome: Outcome | None = None  # the policy's, as judged
        self.finished_by: Finisher | None = None
        self.marks: list[Mark] = []
        self.still_s, self.tries = 0.0, 0
        self.taken_over = self.corrected = False  # a person was given the arm, and moved it
        self._session, self._judge, self._watcher, self._round = session, judge, watcher, round_
        self._last_t: float | None = None  # the policy's latest tick, so in the end its handover
        self._driving_s = self._waited_s = self._hover_s = 0.0
        self._rescue_s: float | None = None
        self._tube: TubePose | None = None
        self._reached, self._closed = 0, False

    def judge_policy(self, senses: Senses, waited: bool) -> Outcome | None:
        """`waited` tells whether the tick that led to `senses` was a wait for inference."""
        dt_s = 0.0 if self._last_t is None else senses.t - self._last_t
        self._last_t = senses.t
        self._waited_s += dt_s * waited
        self._driving_s += (driven_s := 0.0 if waited else dt_s)
        verdict, lifting = None, False
        if not self._session.stages:
            judge = self._judge
            verdict = judge.observe(senses.t, driven_s, senses.state, senses.action, senses.holding)
            self._hover_s, lifting = judge.hover_s, judge.lifting
            self._follow_stages(senses, verdict == "lifted")
        stalled = False
        for news in self._watcher.results():
            if news.run is self:
                self.still_s, stalled = news.still_s, news.stalled
        if not waited:
            self._watcher.submit(
                Sample(self, self._driving_s, senses.state, senses.settings.watcher)
            )

        if verdict == "lifted":
            self.outcome, self.finished_by = "success", "policy"
        elif verdict:
            self.outcome = "empty_grip"
        elif stalled and not lifting:
            self.outcome = "stall"
        elif self._driving_s >= self._session.timeout_s - 1e-6 and not lifting:
            self.outcome = "timeout"
        return self.outcome

    def judge_helper(self, senses: Senses, helper: Finisher) -> bool:
        """Has the expert, or a person, lifted the tube?"""
        self.still_s, judge = 0.0, self._judge
        self._last_t = senses.t if self._last_t is None else self._last_t
        verdict = judge.observe(senses.t, 0.0, senses.state, senses.action, senses.holding)
        lifted = verdict == "lifted" and not self._session.stages
        if self.policy.expert and not self.taken_over:
            self._follow_stages(senses, lifted)
            self.outcome = "success" if lifted else None
        if lifted:
            self.finished_by = helper
            self._rescue_s = round(max(0.0, judge.up_since_t - self._last_t), 3)
        return lifted

    def result(self, cut: Outcome | None, twin: bool, reason: str = "") -> RunResult:
        """`cut` says what ended the run early, if anything did.

        A verdict stands even then. Only failures go on to a rescue, so discarding the runs that are
        cut off there would flatter the policy. In another task, only the operator has a verdict.
        """
        stands = self.marks or self.taken_over or not self._session.stages
        taken: Outcome | None = "failure" if self.taken_over or self.marks else None
        outcome = (stands and (self.outcome or taken)) or cut or "empty_grip"
        seconds, hover_s = round(self._driving_s, 3), round(self._hover_s, 3)
        stages = self._session.stages or TUBE_STAGES
        result = RunResult(
            run=self.number,
            policy=self.policy.name,
            scripted=self.policy.scripted,
            twin=twin,
            outcome=outcome,
            finished_by=self.finished_by,
            seconds=seconds,
            hover_s=hover_s,
            score=score(seconds, hover_s) if self.finished_by == "policy" else None,
            waited_s=round(self._waited_s, 3),
            rescue_s=self._rescue_s,
            tries=self.tries,
            interrupted=cut is not None and outcome != "success",
            reason=reason,
            round=self._round,
            tube=self._tube.shown() if self._tube else None,
            stages={stage: index < self._reached for index, stage in enumerate(stages)},
            closed=None if self._session.stages else self._closed,
            corrected=self.corrected,
        )
        result = reduce(marked, self.marks, result)
        return result if self.outcome else result.model_copy(update={"original": None})

    def _follow_stages(self, senses: Senses, held: bool) -> None:
        judge = self._judge
        if not self._tube and self._driving_s < SEEN_WITHIN_S:
            self._tube = senses.tube
        near = bool(self._reached) or judge.has_reached(senses.state, senses.tube)
        now = [near, judge.grasping and senses.holding, judge.lifting, held]
        self._reached = max(
            [self._reached, *(index + 1 for index, is_so in enumerate(now) if is_so)]
        )
        self._closed = judge.told_to_close
