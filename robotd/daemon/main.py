"""The daemon's life: attach, tick until told to quit, and leave the arm safe."""

import gc
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import cv2
import numpy as np

from robotd import children
from robotd.arm import GRIPPER
from robotd.daemon import darkroom
from robotd.daemon.access import Access
from robotd.daemon.desk import Desk
from robotd.daemon.inbox import Inbox
from robotd.daemon.notify import Notifier
from robotd.daemon.outlet import Outlet
from robotd.daemon.station import LiveStation, Station
from robotd.errors import REFUSED, RobotdError
from robotd.recording.link import BACKLOG_LIMIT
from robotd.rescue.own import Skill
from robotd.rescue.reset import ARRIVED_WITHIN_DEG
from robotd.workspace.config import Workspace

ASSISTS_IN_A_ROW = 3
MOST_UNSAVED = BACKLOG_LIMIT - darkroom.BEHIND - 20  # lockstep waits before that is a fault


class Daemon:
    def __init__(
        self, workspace: Workspace, access: Access, station: Station, stack: ExitStack
    ) -> None:
        sys.setswitchinterval(0.0002)  # how long another thread can keep the tick waiting
        cv2.setNumThreads(1)
        self._station, self._notifier, settings = station, Notifier(), workspace.settings()
        self._outlet = stack.enter_context(closing(Outlet(access, workspace)))
        self._inbox = stack.enter_context(closing(Inbox(access)))
        self.controller = station.controller(station.sink(self._outlet, stack), settings)
        self.desk = Desk(workspace, station, self.controller, self._outlet)
        self._quits: list[bool] = []  # appended to by signal handlers; True asks for parking
        self._quitting = False
        self._latch = access.endpoints.latch
        self._stopped = self._latch.exists()
        self._assists: Counter[tuple[str, int]] = Counter()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, lambda *_: self._quits.append(True))
        gc.freeze()  # a full collection of everything imported would take a tick

    def dismiss(self) -> None:
        """The command that started it has ended. If that moved nothing, nothing moves now."""
        self._quits.append(False)

    def tick(self) -> None:
        supervisor = self.controller.supervisor
        self._inbox.new_tick()
        t, late = self._station.next_tick(self._serve)
        self._heed_bell()
        if self._quits:
            self._quit(self._quits.pop(0))
        self.controller.tick(t, late)
        self.desk.tick_times.append(t)
        self._notifier.ticked(t, f"{supervisor.phase}. {supervisor.message}", self._quitting)
        self._stand_in_for_operator()
        if supervisor.phase != "off" and self._stopped != (supervisor.phase == "stopped"):
            self._stopped = not self._stopped
            with suppress(OSError):
                self._latch.touch() if self._stopped else self._latch.unlink()

    def run(self) -> str:
        """Returns a sentence on how the arm was left."""
        while self.controller.supervisor.phase != "off":
            self.tick()
        return self.last_words()

    def last_words(self) -> str:
        arm = self.controller.arm
        if arm.released:
            return "The arm is parked and its torque is off."
        if arm.misses or not all(arm.reading.powered):
            return "The arm does not answer or has lost torque. Support it before you touch it."
        return "The arm holds its pose with torque on. Support it before you cut the power."

    def _quit(self, asked_to_park: bool) -> None:
        supervisor, arm, rig = self.controller.supervisor, self.controller.arm, self._station.rig
        if self._quitting and not asked_to_park:
            return  # only a second signal cuts parking short
        off_deg = np.abs(arm.reading.pose - rig.park)[:GRIPPER].max() if rig else np.inf
        park = asked_to_park or supervisor.moved or off_deg < ARRIVED_WITHIN_DEG
        self._quitting = True
        supervisor.quit(bool(park) and not arm.released)

    def _serve(self, wait_s: float) -> None:
        self._inbox.serve(wait_s, self._answer)
        # Lockstep has no clock to keep, so it waits for work, the policy and the recorder.
        while self._station.lockstep and not self._quits and self._nothing_to_step():
            self.controller.journal.sink.poll()
            self._inbox.new_tick()
            self._inbox.serve(0.002 if self._station.thinker.busy else 0.01, self._answer)

    def _answer(self, command: bytes) -> bytes:
        self._heed_bell()  # it was rung first, so it must not undo a later `resume`
        return self.desk.answer(command, self._inbox.stale)

    def _heed_bell(self) -> None:
        if self._inbox.rung():
            self.desk.stop()

    def _nothing_to_step(self) -> bool:
        supervisor = self.controller.supervisor
        if self._outlet.recorder.unsaved > MOST_UNSAVED and not self._outlet.poll():
            return True
        if self._station.thinker.busy and supervisor.session and not supervisor.session.complete:
            return True
        active = supervisor.session and supervisor.session.active
        if active and supervisor.session and supervisor.session.complete:
            return False
        waits = supervisor.phase in ("stopped", "grading")
        return waits or (supervisor.phase == "idle" and not active)

    def _stand_in_for_operator(self) -> None:
        supervisor, put_back = self.controller.supervisor, self._station.put_tube_back
        if supervisor.phase != "operator" or not put_back or not supervisor.session:
            return
        before_run = supervisor.session.spec.name, supervisor.session.next_run
        self._assists[before_run] += 1
        if self._assists[before_run] > ASSISTS_IN_A_ROW:
            supervisor.cancel(supervisor.message)
        else:
            put_back()
            supervisor.fire("resume")


def serve(root: Path, twin_seed: int | None, lockstep: bool = False, child: bool = False) -> str:
    workspace = Workspace(root)
    skill = Skill.of(workspace)
    twin_seed = None if twin_seed is None else workspace.twin_for(twin_seed)
    with ExitStack() as stack:
        access = Access(workspace, stack)
        station: Station
        if lockstep:
            # Here, to keep MuJoCo out of a live daemon.
            from robotd.daemon.twin_survey import calibrated_twin
            from robotd.twin.variation import Variation

            station = calibrated_twin(Variation.draw(twin_seed or 0), stack)
            station.think_apart(workspace, stack)
        else:
            station = LiveStation.calibrated(workspace, twin_seed, stack)
        station.skill = skill
        daemon = Daemon(workspace, access, station, stack)
        if child:
            children.when_dismissed(daemon.dismiss)
        else:
            # Only this start can be a service manager's. Any other is someone asking for motion.
            if access.endpoints.latch.exists() and twin_seed is None:
                daemon.controller.supervisor.fire("stop", "It was stopped before this start.")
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
