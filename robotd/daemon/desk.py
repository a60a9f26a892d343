"""Carries out commands between ticks, and reports the daemon's status."""

import time
from collections import deque
from itertools import pairwise

import numpy as np
from pydantic import ValidationError

from robotd.control import operator
from robotd.control.controller import Controller
from robotd.control.machine import LATCHED
from robotd.daemon.outlet import Outlet
from robotd.daemon.station import Station
from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ
from robotd.protocol.checked import explain
from robotd.protocol.commands import Command, LeaderStatus, LoopStatus, Reply, Status
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.sessions import Mark, Progress, SessionSpec
from robotd.workspace.config import Workspace


class Desk:
    def __init__(
        self, workspace: Workspace, station: Station, controller: Controller, outlet: Outlet
    ) -> None:
        self._workspace, self._station, self._outlet = workspace, station, outlet
        self._controller, self._supervisor = controller, controller.supervisor
        self.tick_times: deque[float] = deque(maxlen=TICK_HZ + 1)
        self.reserved = False  # for calibration, which gives the errands itself
        endpoints = Endpoints.of(workspace.root)
        self._addresses = {name: endpoints.address(name) for name in ("commands", "stream")}
        self._table = station.rig.for_drawing() if station.rig else None

    def answer(self, body: bytes, stale: bool = False) -> bytes:
        try:
            command = Command.model_validate_json(body)
            if stale and command.op not in ("status", "stop", "cancel"):
                raise RobotdError("The daemon was held up while this waited. Ask again.")
            self._carry_out(command)
            reply = Reply(status=self._status(command.results_from))
        except ValidationError as error:
            reply = Reply(error=f"Not a command: {explain(error)}")
        except (RobotdError, OSError) as error:
            reply = Reply(error=str(error))
        return reply.model_dump_json().encode()

    def stop(self) -> None:
        self._supervisor.fire("stop", "Stopped by the operator.")

    def _carry_out(self, command: Command) -> None:
        match command.op:
            case "stop":
                self.stop()
            case "resume":
                self._resume()
            case "cancel":
                self._supervisor.cancel("The session was cancelled.")
            case "set":
                self._controller.settings = self._controller.settings.changed(command.values)
                self._supervisor.news.append(("settings", self._controller.settings.model_dump()))
            case "home" | "park":
                self._go(park=command.op == "park")
            case "eval" if command.session:
                self._start(command.session, command.progress)
            case "takeover":
                if self.reserved:
                    raise RobotdError("The arm is being calibrated.")
                operator.take_over(self._supervisor, self._controller.arm)
            case "handback":
                operator.hand_back(self._supervisor)
            case "mark" if command.mark:
                self._mark(command.run, command.mark.model_copy(update={"at": time.time()}))
            case "eval" | "mark":
                raise RobotdError("eval needs a session, and mark a mark.")

    def _mark(self, run: int | None, mark: Mark) -> None:
        finished, session = operator.mark(self._supervisor, run, mark), self._supervisor.session
        if finished and session:
            stored = session.results[finished - session.first_run].marks[-1]
            self._outlet.mark(session.spec.name, finished, stored)

    def _resume(self) -> None:
        if self._supervisor.phase not in LATCHED:
            return
        arm = self._controller.arm
        if not (arm.released or arm.misses):
            arm.reattach()
        if fault := arm.read() or self._controller.session_fault:
            raise RobotdError(f"Cannot resume. {fault.sentence}")
        self._supervisor.fire("resume")

    def _go(self, park: bool) -> None:
        self._require_free()
        if not (rig := self._station.rig):
            raise RobotdError("This arm has no home or park pose yet. Run `robotd calibrate`.")
        self._controller.arm.reattach()
        end = np.array(rig.park if park else rig.home)
        self._supervisor.send_on(self._supervisor.going_to(end, release=park))

    def _start(self, spec: SessionSpec, progress: Progress) -> None:
        self._require_free()
        if spec.rescue and not self._station.rig:
            raise RobotdError(
                "Rescues need the table calibration. Run `robotd calibrate`, "
                "or evaluate with --no-rescue."
            )
        for policy in spec.policies:
            policy.applied(self._controller.settings)  # or refuses them
        if problem := self._outlet.poll():
            raise RobotdError(problem)
        if self._outlet.recorder.unsaved:
            raise RobotdError("The last session is still being saved. Try again in a moment.")
        if self._workspace.last_run(spec.name) != progress.last_run:
            raise RobotdError(f"sessions/{spec.name} already holds runs. Choose another --session.")
        self._controller.arm.reattach()
        self._station.start(spec, progress, self._controller, self._workspace.root)

    def _require_free(self) -> None:
        supervisor = self._supervisor
        if supervisor.session and supervisor.session.active:
            raise RobotdError(f"Session {supervisor.session.spec.name} is still running.")
        supervisor.require_unlatched()
        if supervisor.phase != "idle" or self.reserved:
            raise RobotdError("The arm is busy. Wait until it has finished.")

    def _status(self, results_from: int | None) -> Status:
        controller, supervisor = self._controller, self._supervisor
        run, session, reading = supervisor.run, supervisor.session, controller.arm.reading
        intervals = [after - before for before, after in pairwise(self.tick_times)]
        return Status(
            phase=supervisor.phase,
            driver=supervisor.driver.name,
            message=supervisor.message,
            needs_resume=supervisor.needs_resume,
            twin=controller.journal.twin,
            torque=all(reading.powered) and not controller.arm.released,
            state=reading.pose.tolist(),
            temperature_c=reading.temperature_c,
            still_s=run.still_s if run else 0.0,
            unsaved=self._outlet.recorder.unsaved,
            loop=LoopStatus(
                ticks=controller.ticks,
                rate_hz=round(len(intervals) / sum(intervals), 2) if intervals else 0.0,
                worst_interval_ms=round(1000 * max(intervals, default=0.0), 1),
                flagged=controller.flagged,
            ),
            settings=controller.settings,
            session=session.status(run, results_from) if session else None,
            leader=self._leader_status(),
            table=self._table,
            addresses=self._addresses,
        )

    def _leader_status(self) -> LeaderStatus | None:
        if not (leader := self._supervisor.leader):
            return None
        if (hand := leader.pose()) is None:
            return LeaderStatus(problem=leader.problem or "The leader arm is silent.", gap=[])
        return LeaderStatus(problem="", gap=(hand - self._controller.arm.limiter.goal).tolist())
