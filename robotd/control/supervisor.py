"""Runs sessions: feeds the state machine and puts the driver of each phase in charge."""

from dataclasses import dataclass

import numpy as np

from robotd.arm import Pose
from robotd.arm.geometry import Geometry
from robotd.control.chunks import PolicyDriver, choose_mode
from robotd.control.faults import PASSING_S, Fault
from robotd.control.judge import Judge
from robotd.control.machine import IN_RUN, LATCHED, Trigger, next_phase
from robotd.control.run import Run
from robotd.control.session import Session
from robotd.control.sidecar import Sidecar
from robotd.control.watcher import Sample, Stillness
from robotd.inference.link import Thinker
from robotd.motion.driver import Driver, Hold, Note, Senses, Step
from robotd.protocol.frames import Phase
from robotd.protocol.sessions import Outcome, RunResult
from robotd.rescue.reset import Look, Pickup, Reset
from robotd.rescue.skill import Rescue
from robotd.workspace.rig import Rig

CAREFUL_PACE = 0.5  # on an unmeasured arm, and from or to wherever it rests


@dataclass(frozen=True)
class RunStarted:
    session: Session
    run: Run


@dataclass(frozen=True)
class RunEnded:
    """The reset that follows a run is part of its recording, so this comes after its result."""


type News = Note | RunStarted | RunResult | RunEnded


class Supervisor:
    def __init__(
        self,
        geometry: Geometry,
        rig: Rig | None,
        thinker: Thinker,
        watcher: Sidecar[Sample, Stillness],
        twin: bool,
    ) -> None:
        self._geometry, self._rig, self._thinker, self._watcher = geometry, rig, thinker, watcher
        self._twin = twin
        self.phase: Phase = "idle"
        self.driver: Driver = Hold()
        self.message = ""
        self.session: Session | None = None
        self.run: Run | None = None
        self.news: list[News] = []
        self.parked = False
        self._handovers = 0
        self._waited = True
        self._pickup: Pickup | None = None
        self._end: Pose | None = None  # where to go on quitting; None until the arm has been moved
        self._fault_since_t: float | None = None  # None once a fault has latched
        self._scene_is_set = True

    def step(self, senses: Senses, fault: Fault | None, ready: bool) -> Step:
        """No session starts until the cameras are `ready`."""
        if not senses.holding:
            self._pickup = None
        elif not self._pickup:
            self._pickup = Pickup(senses.state, senses.tube.pose if senses.tube else None)
        self._handle_fault(senses.t, fault)
        if self.session and self.session.active:
            self._advance(self.session, senses, ready)
        step = self.driver.step(senses)
        self.news += step.notes
        self._waited = step.waiting
        if step.failure and self.phase == "policy":
            self._handle_fault(senses.t, Fault(step.failure))
        elif step.failure or step.done:
            self._finish(step.failure)
        return step

    def fire(self, trigger: Trigger, message: str = "") -> None:
        before, after = self.phase, next_phase(self.phase, trigger)
        if after == before:
            return
        if before in IN_RUN and after != "rescue":
            self._conclude(trigger, message)
        if self.run and after not in (*IN_RUN, "reset"):
            self.run = None
            self.news.append(RunEnded())
        self._scene_is_set |= trigger == "resume"
        self.phase, self.message = after, message
        self.driver = self._take_charge()
        self.news.append(("phase", {"from": before, "to": after, "on": trigger, "why": message}))

    @property
    def needs_resume(self) -> bool:
        """False during a fault that may still pass, after which the arm goes on by itself."""
        return self.phase in LATCHED and (self.phase != "fault" or self._fault_since_t is None)

    def cancel(self, reason: str) -> None:
        if self.session and self.session.active:
            self.session.fail(reason)
            self.fire("cancel", reason)

    def quit(self) -> None:
        reason = "The daemon was told to quit."
        if self.session:
            self.session.fail(reason)
        self.fire("quit", reason)

    def _advance(self, session: Session, senses: Senses, ready: bool) -> None:
        if problem := self._thinker.problem():
            if self.phase == "policy":
                self._handle_fault(senses.t, Fault(problem))
            session.fail(problem)
        if session.complete and self.phase not in (*IN_RUN, "reset"):
            self.fire("cancel")
            session.active = False
            self._thinker.unload()
        elif self.phase == "idle" and ready:
            self.fire("start")
        elif self.phase == "loading" and (loaded := self._thinker.loaded()):
            session.policies, session.mode = loaded, choose_mode(list(loaded.values()))
            self.fire("done")
        elif self.phase == "looking" and not (session.spec.rescue or self._scene_is_set):
            self.fire("failed", "Set the scene up for the next run.")
        elif self.phase == "looking" and not session.spec.rescue:
            self.fire("done")
        elif self.phase == "rescue" and self.run and self.run.judge_rescue(senses):
            self.fire("lifted")
        elif self.phase == "policy" and self.run and self.run.judge_policy(senses, self._waited):
            self.news.append(
                ("verdict", self.run.result("aborted", self._twin, 0, "").model_dump())
            )
            failed: Trigger = "handover" if session.spec.rescue else "failed"
            self.fire("lifted" if self.run.outcome == "success" else failed)

    def _handle_fault(self, t: float, fault: Fault | None) -> None:
        if fault and self.phase not in LATCHED:
            self._fault_since_t = t
            self.fire("fault", fault.sentence)
        if self.phase != "fault" or self._fault_since_t is None:
            return
        if fault is None:
            self._fault_since_t = None
            self.fire("cleared")
        elif fault.latches or t - self._fault_since_t > PASSING_S:
            self._fault_since_t, self.message = None, fault.sentence
            if self.session and not self.session.spec.attended:
                self.session.fail(fault.sentence)

    def _finish(self, failure: str) -> None:
        """The driver in charge has come to its end."""
        if self.phase == "reset" and self.session and self.session.complete:
            self.fire("finished", failure)
            return
        self.parked = self.phase == "parking" and bool(self._rig) and not failure and self._moved
        self.fire("failed" if failure else "done", failure)

    @property
    def _moved(self) -> bool:
        return self._end is not None

    def _conclude(self, trigger: Trigger, reason: str) -> None:
        assert self.session
        assert self.run
        cut: Outcome = "fault" if trigger == "fault" else "aborted"
        ran_its_course = trigger in ("lifted", "failed")
        tries = self.driver.tries if isinstance(self.driver, Rescue) else 0
        result = self.run.result(None if ran_its_course else cut, self._twin, tries, reason)
        self.session.add(result)
        self.news.append(result)
        self._scene_is_set = self._twin or not self.session.spec.attended

    def _take_charge(self) -> Driver:
        session, rig, geometry = self.session, self._rig, self._geometry
        match self.phase:
            case "policy" if session and session.mode:
                self._handovers += 1
                policy, number = session.next_policy(), len(session.results) + 1
                timeout_s, info = session.spec.timeout_s, session.policies[policy.name]
                judge = Judge(geometry, rig.tube if rig else None)
                self.run = Run(number, self._handovers, policy, timeout_s, judge, self._watcher)
                self.news.append(RunStarted(session, self.run))
                return PolicyDriver(self._thinker, policy.name, info, session.mode, self._handovers)
            case "rescue" if rig:
                return Rescue(geometry, rig)
            case "reset" if session:
                self._end = np.array(rig.park) if rig else session.home
                spot = session.next_spot(rig.area) if rig else None
                pace = 1.0 if rig and self.run else CAREFUL_PACE
                return Reset(geometry, self._pickup, spot, session.home, pace)
            case "looking" if rig and session and session.spec.rescue:
                return Look(geometry, rig.area)
            case "operator" if session:
                session.assists += 1
                if not (session.spec.attended or session.spec.rescue):
                    session.fail(self.message)
            case "parking":
                return Reset(geometry, self._pickup, None, self._end, CAREFUL_PACE)
        return Hold()
