"""A station is an arm, its cameras and a clock: real or simulated, live or in lockstep."""

import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from robotd import children, priority
from robotd.arm.bus import ServoBus
from robotd.arm.geometry import Geometry, Mounting
from robotd.arm.leader import Leader
from robotd.arm.port import SerialLine
from robotd.control.arm_link import ArmLink
from robotd.control.controller import Controller
from robotd.control.journal import Journal, Sink
from robotd.control.session import Session
from robotd.control.sidecar import Sidecar, ThreadSidecar
from robotd.control.supervisor import Supervisor
from robotd.control.watcher import Watcher
from robotd.errors import RobotdError
from robotd.inference.link import Thinker, WorkerThinker
from robotd.inference.messages import Load
from robotd.protocol import TICK_HZ, TICK_S
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.sessions import Progress, SessionSpec
from robotd.protocol.settings import Settings
from robotd.rescue.own import Skill
from robotd.vision.eyes import Eyes
from robotd.vision.pictures import Camera
from robotd.workspace.config import Config, Workspace
from robotd.workspace.hardware import open_cameras, open_leader, read_calibration, read_rig
from robotd.workspace.rig import Rig

WAKE_EARLY_S = 0.002  # socket waits are coarse, so the last stretch is slept
# Reading and deciding take 1 to 6 ms. Writing at a fixed time after that keeps the goals even.
WRITE_AFTER_S = 0.007


class Station(ABC):
    bus: ServoBus
    rig: Rig | None = None
    mounting: Mounting | None = None  # for the limiter while there is no rig yet
    cameras: dict[str, Camera]
    sizes: dict[str, tuple[int, int]]
    thinker: Thinker
    sidecar: type[Sidecar]  # type: ignore[type-arg]
    lockstep: bool
    leader: Leader | None = None
    skill = Skill()
    put_tube_back: Callable[[], None] | None = None  # only a twin can stand in for the operator

    @abstractmethod
    def next_tick(self, serve: Callable[[float], None]) -> tuple[float, bool]:
        """Spend the time until the next tick in `serve`. Returns its time, and if it is late."""

    @abstractmethod
    def until_write(self) -> None:
        """Wait for the moment within the tick at which its goal is sent."""

    def think_apart(self, workspace: Workspace, stack: ExitStack) -> None:
        """Policies run in a process of their own, so that the daemon always answers."""
        self.thinker = WorkerThinker(Endpoints.of(workspace.root))
        stack.callback(self.thinker.unload)

    def sink(self, outlet: Sink, stack: ExitStack) -> Sink:
        """What the daemon's frames go through on their way to `outlet`."""
        return outlet

    def controller(self, sink: Sink, settings: Settings) -> Controller:
        """Attaches to the arm."""
        rig, calibration, twin = self.rig, self.bus.calibration, self.put_tube_back is not None
        geometry = Geometry(calibration, rig.mounting if rig else self.mounting)
        eyes = None
        if rig:
            eyes = self.sidecar(Eyes(rig.camera, rig.tube, geometry).see, backlog=1)
        watcher = self.sidecar(Watcher().observe, backlog=TICK_HZ)
        supervisor = Supervisor(geometry, rig, self.thinker, watcher, twin, self.skill, self.leader)
        journal = Journal(sink, calibration, rig, twin, self.lockstep, self.skill.label)
        return Controller(
            ArmLink(self.bus, geometry, self.until_write),
            self.cameras,
            eyes,
            supervisor,
            journal,
            settings,
        )

    def start(
        self, spec: SessionSpec, progress: Progress, controller: Controller, workspace: Path
    ) -> None:
        """An unmeasured arm starts each run from where it stood when the session began."""
        home = self.rig.home if self.rig else progress.home or controller.arm.limiter.goal
        controller.supervisor.session = Session(spec, np.array(home), progress)
        load = Load(
            workspace=workspace,
            policies=spec.policies,
            seed=spec.seed,
            cameras=self.sizes,
            calibration=self.bus.calibration,
            rig=self.rig,
            lockstep=self.lockstep,
        )
        self.thinker.load(load)


class LiveStation(Station):
    """A serial port and cameras in real time: a real arm's, or those of a twin it starts."""

    sidecar = ThreadSidecar
    lockstep = False

    def __init__(self, workspace: Workspace, stack: ExitStack) -> None:
        self.bus = ServoBus(
            SerialLine(str(workspace.path(workspace.arm.port))), read_calibration(workspace)
        )
        stack.callback(self.bus.close)
        self.sizes, self.cameras = workspace.sizes, dict(open_cameras(workspace, stack))
        self.think_apart(workspace, stack)
        self._due: float | None = None
        self._write_at = 0.0

    @classmethod
    def calibrated(cls, workspace: Workspace, twin_seed: int | None, stack: ExitStack) -> Self:
        """With its table calibration, if it has one."""
        twin = None
        if twin_seed is not None:
            workspace, twin = _start_twin(workspace, twin_seed, stack)
        rig = read_rig(workspace)
        station = cls(workspace, stack)
        station.rig, station.leader = rig, open_leader(workspace, stack)
        if twin:
            station.put_tube_back = lambda: twin.send_signal(signal.SIGUSR1)
        return station

    def next_tick(self, serve: Callable[[float], None]) -> tuple[float, bool]:
        if self._due is None:
            priority.go_first()
        due = time.monotonic() if self._due is None else self._due
        serve(0.0)
        while (left_s := due - time.monotonic()) > WAKE_EARLY_S + 0.001:
            serve(left_s - WAKE_EARLY_S)
        time.sleep(max(0.0, due - time.monotonic()))
        now = time.monotonic()
        late = now - due > TICK_S / 2
        # Missed ticks are skipped: a burst of goals would be a jerk.
        start = now if late else due
        self._due, self._write_at = start + TICK_S, start + WRITE_AFTER_S
        return now, late

    def until_write(self) -> None:
        time.sleep(max(0.0, self._write_at - time.monotonic()))


def _start_twin(
    workspace: Workspace, seed: int, stack: ExitStack
) -> tuple[Workspace, subprocess.Popen[bytes]]:
    arguments = str(seed), str(workspace.root)
    twin = children.spawn("robotd.daemon.twin_process", *arguments, output=subprocess.PIPE)
    stack.callback(twin.communicate)
    assert twin.stdout
    if not (line := twin.stdout.readline().decode()).startswith("{"):
        raise RobotdError(line.strip() or "The twin did not start; see the error above.")
    # A real leader arm can drive the twin, for practice.
    config = Config.model_validate_json(line).model_copy(update={"leader": workspace.config.leader})
    return Workspace(workspace.root, config), twin
