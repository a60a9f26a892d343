"""Runs sessions: feeds the state machine and puts the driver of each phase in charge."""

from dataclasses import dataclass, replace

import numpy as np

from robotd.arm import Pose
from robotd.arm.geometry import Geometry
from robotd.arm.leader import Leader
from robotd.control.chunks import PolicyDriver, choose_mode
from robotd.control.faults import Fault, Outage
from robotd.control.judge import Judge
from robotd.control.machine import IN_RUN, LATCHED, Trigger, next_phase
from robotd.control.run import Run
from robotd.control.session import Session
from robotd.control.sidecar import Sidecar
from robotd.control.watcher import Sample, Stillness
from robotd.errors import RobotdError
from robotd.inference.link import Thinker
from robotd.motion.driver import Driver, Hold, Note, Senses, Step
from robotd.motion.human import Human
from robotd.protocol.frames import Phase
from robotd.protocol.sessions import Outcome, RunResult
from robotd.rescue.own import Expert, Skill
from robotd.rescue.reset import Look, Pickup, Reset
from robotd.rescue.skill import Fetch
from robotd.workspace.rig import Rig

CAREFUL_PACE = 0.5  # on an unmeasured arm, and from or to wherever it rests
PATIENCE_S = 20.0  # with a leader arm that nobody moves
GRADE_WITHIN_S = 120.0  # the recording runs meanwhile


@dataclass(frozen=True)
class RunStarted:
    session: Session
    run: Run


@dataclass(frozen=True)
class RunEnded:
    """The reset that follows a run is part of its recording, so this comes after its result."""


type News = Note | RunStarted | RunResult | RunEnded


@dataclass(frozen=True)
class Health:
    fault: Fault | None
    ready: bool  # every camera has sent a picture
    hot: list[str]  # the joints that need a rest


class Supervisor:
    def __init__(
        self,
        geometry: Geometry,
        rig: Rig | None,
        thinker: Thinker,
        watcher: Sidecar[Sample, Stillness],
        twin: bool,
        skill: Skill,
        leader: Leader | None,
    ) -> None:
        self._geometry, self._rig, self._thinker, self._watcher = geometry, rig, thinker, watcher
        self._twin, self._skill, self.leader = twin, skill, leader
        self.phase: Phase = "idle"
        self.driver: Driver = Hold()
        self.message = ""
        self.session: Session | None = None
        self.run: Run | None = None
        self.news: list[News] = []
        self.moved = False  # a session has moved the arm
        self._handovers = 0
        self._waited = True
        self._t = self._phase_since_t = 0.0
        self._pickup: Pickup | None = None
        self._errand: Driver = Hold()
        self._outage = Outage(0.0)

    def step(self, senses: Senses, health: Health) -> Step:
        self._t = senses.t
        if not senses.holding:
            self._pickup = None
        elif not self._pickup:
            self._pickup = Pickup(senses.state, senses.tube)
        self._handle_fault(senses.t, health.fault)
        if self.session and self.session.active:
            self._mind_inference(self.session, senses.t)
            self._advance(self.session, senses, health)
        step = (driver := self.driver).step(senses)
        self.news += step.notes
        if self.run and self.phase == "rescue":
            self.run.tries += sum(kind == "try" for kind, _ in step.notes)
        elif self.run and self.phase == "human" and not (step.waiting or self.run.corrected):
            self.run.corrected = True
            self.note_verdict()
        if step.failure and self.phase == "policy":
            self._thinker.restart(step.failure)
        elif step.failure and self.phase == "human":
            self.fire(self._after_driver(step, senses), f"{self.message} {step.failure}")
        elif step.failure or step.done:
            self.fire(self._after_driver(step, senses), step.failure)
        # The frame bears the next driver's name, and this goal is not to be learned as that one's.
        self._waited = step.waiting or self.driver.name not in (driver.name, "system")
        return replace(step, waiting=self._waited)

    def fire(self, trigger: Trigger, message: str = "") -> None:
        before, after = self.phase, next_phase(self.phase, trigger)
        if after == before:
            return
        if self.run and before in IN_RUN and after not in IN_RUN:
            self._conclude(trigger, message)
        if self.run and after not in (*IN_RUN, "reset"):
            self.run = None
            self.news.append(RunEnded())
        if self.session and trigger == "resume":
            self.session.scene_is_set = True
        elif self.session and trigger == "fault":
            self.session.note_fault(message)
        self.phase, self.message, self._phase_since_t = after, message, self._t
        self.driver = self._take_charge()
        self.news.append(("phase", {"from": before, "to": after, "on": trigger, "why": message}))

    @property
    def needs_resume(self) -> bool:
        """False during a fault that may still pass, after which the arm goes on by itself."""
        return self.phase in LATCHED and (self.phase != "fault" or self._outage.latched)

    @property
    def phase_s(self) -> float:
        return self._t - self._phase_since_t

    def require_unlatched(self) -> None:
        if self.phase in LATCHED:
            raise RobotdError(f"The arm is not free. {self.message} Run `robotd resume`.")

    def end_turn(self, failed: bool) -> None:
        """The policy's verdict is in."""
        assert self.session
        assert self.run
        self.note_verdict()
        spec = self.session.spec
        if spec.stages and not self.run.marks:
            self.fire("grade", f"Grade run {self.run.number}: how far did the policy get?")
        else:
            self.fire("lifted" if not failed else "handover" if spec.rescue else "failed")

    def note_verdict(self) -> None:
        """What the run's result is, should the daemon die now."""
        assert self.run
        self.news.append(("verdict", self.run.result("aborted", self._twin).model_dump()))

    def send_on(self, errand: Driver) -> None:
        self._errand = errand
        self.fire("errand")

    def going_to(self, end: Pose, release: bool = False) -> Driver:
        """A driver that puts down what is held and goes to `end`."""
        return Reset(self._geometry, self._pickup, None, end, CAREFUL_PACE, release)

    def cancel(self, reason: str) -> None:
        if self.session and self.session.active:
            self.session.fail(reason)
            self.fire("cancel", reason)

    def quit(self, park: bool) -> None:
        """An arm that waits for `resume` stays where it is, as does one without a park pose."""
        reason = "The daemon was told to quit."
        if self.session:
            self.session.fail(reason)
        if self.phase == "fault" and not self.needs_resume:
            self.fire("cleared")  # a fault of the arm itself ends the parking at once
        if park and self._rig:
            self._errand = self.going_to(np.array(self._rig.park), release=True)
        elif park and self.session and self.moved:
            self._errand = self.going_to(self.session.home)
        else:
            self.fire("stop", reason)
        self.fire("quit", reason)

    def _mind_inference(self, session: Session, t: float) -> None:
        trouble = self._thinker.poll() or self._thinker.problem
        if self._thinker.problem:
            session.fail(self._thinker.problem)
        if trouble and (self.phase == "policy" or not session.complete):
            self._handle_fault(t, Fault(trouble))

    def _advance(self, session: Session, senses: Senses, health: Health) -> None:
        run = self.run
        if session.complete and self.phase not in (*IN_RUN, "reset", "arranging"):
            self.fire("cancel")
            session.active = False
            self._thinker.unload()
        elif self.phase == "idle" and health.ready:
            self._thinker.begin(senses.pictures)
            self.fire("start")
        elif self.phase == "loading" and (loaded := self._thinker.loaded):
            session.policies = loaded
            session.mode = session.mode or choose_mode(list(loaded.values()))
            self.fire("done")
        elif self.phase == "looking" and health.hot:
            self.fire("hot", f"{health.hot[0]} is hot. The arm rests, then goes on by itself.")
        elif self.phase == "cooling" and not health.hot:
            self.fire("cleared")
        elif self.phase == "looking" and not (session.spec.rescue or session.scene_is_set):
            self.fire("failed", session.scene_request())
        elif self.phase == "looking" and not self._rig:
            self.fire("done")
        elif run and self.phase == "policy" and run.judge_policy(senses, self._waited):
            self.end_turn(failed=run.outcome != "success")
        elif run and self.phase in ("rescue", "human"):
            if run.judge_helper(senses, "human" if self.phase == "human" else "expert"):
                self.fire("lifted")
        elif self.phase == "grading" and self.phase_s > GRADE_WITHIN_S:
            self.fire("stop", "Nobody graded the run. `robotd mark` still can.")

    def _after_driver(self, step: Step, senses: Senses) -> Trigger:
        session, run, rig = self.session, self.run, self._rig
        if self.phase == "reset" and session and session.complete:
            return "finished"
        if self.phase == "rescue" and session and run and not (run.taken_over or run.policy.expert):
            at_hand = session.spec.attended and self.leader and self.leader.pose() is not None
            return "takeover" if at_hand else "failed"
        if self.phase == "human" and session and session.spec.stages:
            return "grade"
        if step.failure:
            return "failed"
        if self.phase == "looking" and session and rig:
            if session.fetches(senses.tube, rig.area):
                return "astray"
            return "handover" if session.next_policy().expert else "done"
        return "done"

    def _handle_fault(self, t: float, fault: Fault | None) -> None:
        if fault and self.phase not in LATCHED:
            self._outage = Outage(t)
            self.fire("fault", fault.sentence)
        if self.phase != "fault" or self._outage.latched:
            return
        self._outage.observe(t, fault)
        self.message = fault.sentence if fault else self.message
        if self._outage.passed:
            self.fire("cleared")
        elif self._outage.latched and self.session and not self.session.spec.attended:
            self.session.fail(self.message)

    def _conclude(self, trigger: Trigger, reason: str) -> None:
        assert self.session
        assert self.run
        cut: Outcome = "fault" if trigger == "fault" else "aborted"
        ran_its_course = trigger in ("lifted", "failed")
        result = self.run.result(None if ran_its_course else cut, self._twin, reason)
        self.session.add(result)
        self.news.append(result)
        self.session.scene_is_set = self._twin or not self.session.spec.attended

    def _begin_run(self, session: Session) -> Run:
        judge = Judge(self._geometry, self._rig.tube if self._rig else None)
        number, policy, round_ = session.next_run, session.next_policy(), session.tally.round + 1
        self.run = Run(number, policy, session.spec, judge, self._watcher, round_)
        self.news.append(RunStarted(session, self.run))
        return self.run

    def _take_charge(self) -> Driver:
        session, rig, geometry = self.session, self._rig, self._geometry
        match self.phase:
            case "policy" if session and session.mode:
                run = self._begin_run(session)
                self._handovers += 1
                name, info = run.policy.name, session.policies[run.policy.name]
                return PolicyDriver(
                    self._thinker, name, info, session.mode, self._handovers, run.number
                )
            case "rescue" if rig and session:
                self.run = self.run or self._begin_run(session)
                return Expert(self._skill, geometry, rig)
            case "human" if self.leader:
                self.moved = True
                if self.run:
                    self.run.taken_over = True
                    self.note_verdict()
                return Human(self.leader.pose, PATIENCE_S if self.run else None)
            case "arranging" if rig:
                return Fetch(geometry, rig)
            case "reset" if session:
                self.moved = True
                spot = session.next_spot(rig.area) if rig else None
                pace = 1.0 if rig and self.run else CAREFUL_PACE
                return Reset(geometry, self._pickup, spot, session.home, pace)
            case "looking" if rig and session:
                return Look(geometry, rig.area if session.spec.rescue else None)
            case "cooling" if rig:  # there the arm lies on itself, so no servo works
                return self.going_to(np.array(rig.park))
            case "operator" if session:
                session.assists += 1
                if not (session.spec.attended or session.spec.rescue):
                    session.fail(self.message)
            case "errand" | "parking":
                return self._errand
        return Hold()
