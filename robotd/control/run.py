"""One run: its clocks, its verdicts and its result."""

from robotd.control.judge import Judge, score
from robotd.control.sidecar import Sidecar
from robotd.control.watcher import Sample, Stillness
from robotd.motion.driver import Senses
from robotd.protocol.sessions import FAILURES, Outcome, PolicySpec, RunResult


class Run:
    def __init__(
        self,
        number: int,
        handover: int,
        policy: PolicySpec,
        timeout_s: float,
        judge: Judge,
        watcher: Sidecar[Sample, Stillness],
    ) -> None:
        self.number, self.policy = number, policy
        self.outcome: Outcome | None = None  # the policy's
        self.still_s = 0.0
        self._handover, self._timeout_s, self._watcher = handover, timeout_s, watcher
        self._judge = judge
        self._last_t: float | None = (
            None  # the policy's latest tick, and so in the end its handover
        )
        self._driving_s = self._waited_s = self._hover_s = 0.0
        self._rescue_s: float | None = None

    def judge_policy(self, senses: Senses, waited: bool) -> Outcome | None:
        """`waited` tells whether the tick that led to `senses` was a wait for inference."""
        dt_s = 0.0 if self._last_t is None else senses.t - self._last_t
        self._last_t = senses.t
        self._waited_s += dt_s * waited
        self._driving_s += (driven_s := 0.0 if waited else dt_s)
        verdict = self._judge.observe(
            senses.t, driven_s, senses.state, senses.action, senses.holding
        )
        self._hover_s = self._judge.hover_s
        stalled = False
        for news in self._watcher.results():
            if news.handover == self._handover:
                self.still_s, stalled = news.still_s, news.stalled
        if not waited:
            sample = Sample(self._handover, self._driving_s, senses.state, senses.settings.watcher)
            self._watcher.submit(sample)

        if verdict:
            self.outcome = "success" if verdict == "lifted" else "empty_grip"
        elif stalled and not self._judge.lifting:
            self.outcome = "stall"
        elif self._driving_s >= self._timeout_s - 1e-6 and not self._judge.lifting:
            self.outcome = "timeout"
        return self.outcome

    def judge_rescue(self, senses: Senses) -> bool:
        self.still_s = 0.0
        if (
            self._judge.observe(senses.t, 0.0, senses.state, senses.action, senses.holding)
            != "lifted"
        ):
            return False
        assert self._last_t is not None
        self._rescue_s = round(self._judge.up_since_t - self._last_t, 3)
        return True

    def result(self, cut: Outcome | None, twin: bool, tries: int, reason: str) -> RunResult:
        """`cut` says what ended the run early, if anything did.

        A verdict stands even then. Only failures go on to a rescue, so discarding the runs that are
        cut off there would flatter the policy.
        """
        outcome = self.outcome or cut
        assert outcome
        seconds, hover_s = round(self._driving_s, 3), round(self._hover_s, 3)
        rescued = outcome in FAILURES and self._rescue_s is not None
        return RunResult(
            run=self.number,
            policy=self.policy.name,
            scripted=self.policy.scripted,
            twin=twin,
            outcome=outcome,
            finished_by="policy" if outcome == "success" else "expert" if rescued else None,
            seconds=seconds,
            hover_s=hover_s,
            score=round(score(seconds, hover_s), 4) if outcome == "success" else None,
            waited_s=round(self._waited_s, 3),
            rescue_s=self._rescue_s,
            tries=tries,
            interrupted=cut is not None and outcome != "success",
            reason=reason,
        )
