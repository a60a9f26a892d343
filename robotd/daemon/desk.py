"""Carries out commands between ticks, and reports the daemon's status."""

from collections import deque
from itertools import pairwise

import zmq
from pydantic import ValidationError

from robotd.control.controller import Controller
from robotd.control.machine import LATCHED
from robotd.daemon.outlet import Outlet
from robotd.daemon.station import Station
from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ
from robotd.protocol.checked import explain
from robotd.protocol.commands import MAX_COMMAND_BYTES, Command, LoopStatus, Reply, Status
from robotd.protocol.endpoints import Endpoints, open_socket
from robotd.protocol.sessions import SessionSpec
from robotd.workspace.config import Workspace


class Desk:
    def __init__(
        self, workspace: Workspace, station: Station, controller: Controller, outlet: Outlet
    ) -> None:
        self._workspace, self._station, self._outlet = workspace, station, outlet
        self._controller, self._supervisor = controller, controller.supervisor
        self.tick_times: deque[float] = deque(maxlen=TICK_HZ + 1)
        self._socket = open_socket(zmq.ROUTER)
        self._socket.linger, self._socket.maxmsgsize = 100, MAX_COMMAND_BYTES
        self._socket.bind(Endpoints.of(workspace.root).address("commands"))

    def serve(self, wait_s: float) -> None:
        """Answer one command, if one comes within `wait_s`."""
        if not self._socket.poll(int(wait_s * 1000)):
            return
        *envelope, body = self._socket.recv_multipart()
        try:
            command = Command.model_validate_json(body)
            self._carry_out(command)
            reply = Reply(status=self._status(command.results_from))
        except ValidationError as error:
            reply = Reply(error=f"Not a command: {explain(error)}")
        except RobotdError as error:
            reply = Reply(error=str(error))
        self._socket.send_multipart([*envelope, reply.model_dump_json().encode()])

    def close(self) -> None:
        self._socket.close()

    def _carry_out(self, command: Command) -> None:
        match command.op:
            case "stop":
                self._supervisor.fire("stop", "Stopped by the operator.")
            case "resume":
                self._resume()
            case "cancel":
                self._supervisor.cancel("The session was cancelled.")
            case "set":
                self._controller.settings = self._controller.settings.changed(command.values)
                self._supervisor.news.append(("settings", self._controller.settings.model_dump()))
            case "eval" if command.session:
                self._start(command.session)
            case "eval":
                raise RobotdError("eval needs a session.")

    def _resume(self) -> None:
        if self._supervisor.phase not in LATCHED:
            return
        self._controller.arm.reattach()
        if fault := self._controller.arm.read() or self._controller.session_fault:
            raise RobotdError(f"Cannot resume. {fault.sentence}")
        self._supervisor.fire("resume")

    def _start(self, spec: SessionSpec) -> None:
        supervisor, rig = self._supervisor, self._station.rig
        if supervisor.session and supervisor.session.active:
            raise RobotdError(f"Session {supervisor.session.spec.name} is still running.")
        if supervisor.phase != "idle":
            raise RobotdError(f"The arm is not free. {supervisor.message} Run `robotd resume`.")
        if spec.rescue and not rig:
            raise RobotdError(
                "Rescues need the table calibration, calibration/table.json. "
                "Without it, evaluate with --no-rescue."
            )
        self._workspace.require_unused(spec.name)
        self._station.start(spec, self._controller, self._workspace.root)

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
        )
