"""The daemon's life: attach, tick until told to quit, and leave the arm safe."""

import fcntl
import gc
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import cv2

from robotd import children
from robotd.control.controller import Controller
from robotd.daemon.desk import Desk
from robotd.daemon.outlet import Outlet
from robotd.daemon.station import LiveStation, Station
from robotd.errors import REFUSED, RobotdError
from robotd.protocol.endpoints import Endpoints
from robotd.recording.link import BACKLOG_LIMIT
from robotd.workspace.config import Workspace

ASSISTS_IN_A_ROW = 3


class Daemon:
    def __init__(
        self, workspace: Workspace, twin_seed: int | None, lockstep: bool, stack: ExitStack
    ) -> None:
        endpoints, settings = Endpoints.of(workspace.root), workspace.settings()
        try:
            fcntl.flock(
                stack.enter_context(endpoints.lock.open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
            )
        except BlockingIOError:
            raise RobotdError(f"A daemon already runs in {workspace.root}.") from None
        self._station: Station
        if lockstep:
            from robotd.daemon.lockstep import LockstepStation  # keeps MuJoCo out of a live daemon

            self._station = LockstepStation(twin_seed or 0, stack)
        else:
            self._station = LiveStation(workspace, twin_seed, stack)
        self._outlet = stack.enter_context(closing(Outlet(endpoints, workspace.sessions)))
        self._controller = self._station.controller(self._outlet, settings)
        desk = Desk(workspace, self._station, self._controller, self._outlet)
        self._desk = stack.enter_context(closing(desk))
        self._quits: list[None] = []  # appended to by signal handlers
        self._assists: Counter[tuple[str, int]] = Counter()

    def quit(self, *_: object) -> None:
        self._quits.append(None)

    def run(self) -> str:
        """Returns a sentence on how the arm was left."""
        supervisor = self._controller.supervisor
        gc.freeze()  # a full collection of everything imported would take a tick
        while supervisor.phase != "off":
            t, late = self._station.next_tick(self._serve)
            if self._quits:
                self._quits.pop()
                supervisor.quit()
            self._controller.tick(t, late)
            self._desk.tick_times.append(t)
            self._stand_in_for_operator()
        return self._leave(self._controller)

    def _serve(self, wait_s: float) -> None:
        self._desk.serve(wait_s)
        # Lockstep has no clock to keep, so it waits for work, and for the recorder.
        while self._station.lockstep and not self._quits and self._nothing_to_step():
            self._outlet.problem()
            self._desk.serve(0.01)

    def _nothing_to_step(self) -> bool:
        supervisor = self._controller.supervisor
        if self._outlet.recorder.unsaved > BACKLOG_LIMIT - 10 and not self._outlet.problem():
            return True
        active = supervisor.session and supervisor.session.active
        if active and supervisor.session and supervisor.session.complete:
            return False
        return supervisor.phase == "stopped" or (supervisor.phase == "idle" and not active)

    def _stand_in_for_operator(self) -> None:
        supervisor, put_back = self._controller.supervisor, self._station.put_tube_back
        if supervisor.phase != "operator" or not put_back or not supervisor.session:
            return
        before_run = supervisor.session.spec.name, len(supervisor.session.results)
        self._assists[before_run] += 1
        if self._assists[before_run] > ASSISTS_IN_A_ROW:
            supervisor.cancel(supervisor.message)
        else:
            put_back()
            supervisor.fire("resume")

    def _leave(self, controller: Controller) -> str:
        if controller.supervisor.parked:
            controller.arm.bus.release()
            return "The arm is parked and its torque is off."
        return "The arm holds its pose with torque on. Support it before you cut the power."


def serve(root: Path, twin_seed: int | None, lockstep: bool = False, child: bool = False) -> str:
    sys.setswitchinterval(0.0002)  # how long another thread can keep the tick waiting
    cv2.setNumThreads(1)
    with ExitStack() as stack:
        daemon = Daemon(Workspace(root), twin_seed, lockstep, stack)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, daemon.quit)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, daemon.quit)
        if child:
            children.when_dismissed(daemon.quit)
        else:
            print("robotd is holding the arm. Ctrl-C ends it.", flush=True)
        return daemon.run()


if __name__ == "__main__":
    mode, seed = sys.argv[2:]
    try:
        print(
            serve(Path(sys.argv[1]), None if mode == "arm" else int(seed), mode == "lockstep", True)
        )
    except RobotdError as error:
        print(error)
        sys.exit(REFUSED)
