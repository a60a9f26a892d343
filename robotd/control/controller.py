"""The tick: read, ask the driver, limit, publish, write."""

from collections import Counter, deque
from math import isfinite

from robotd.arm import GRIPPER, Pose
from robotd.arm.grip import GripSense
from robotd.arm.registers import Alarm
from robotd.control.arm_link import ArmLink
from robotd.control.camera_monitor import CameraMonitor
from robotd.control.faults import HELD_UP, Fault
from robotd.control.journal import Journal
from robotd.control.sidecar import Sidecar
from robotd.control.squeeze import Squeeze
from robotd.control.supervisor import Health, Supervisor
from robotd.motion.driver import Senses, Step
from robotd.protocol import TICK_S
from robotd.protocol.frames import Frame
from robotd.protocol.settings import Settings
from robotd.vision.eyes import Glance
from robotd.vision.pictures import Camera
from robotd.vision.tube import Sight

PICTURE_DELAY_TICKS = 4  # a picture may show the arm as it was this long ago
LONGEST_TICK_S = 0.5
# In ticks. While the arm only waits, the tube is looked for so that it can be shown.
LOOK_EVERY = {"looking": 3, "policy": 3, "rescue": 3, "human": 3, "arranging": 3}
LOOK_EVERY |= {"idle": 15, "stopped": 15, "operator": 15}


class Controller:
    def __init__(
        self,
        arm: ArmLink,
        cameras: dict[str, Camera],
        eyes: Sidecar[Glance, Sight] | None,
        supervisor: Supervisor,
        journal: Journal,
        settings: Settings,
    ) -> None:
        self.arm, self.cameras, self.supervisor = arm, cameras, supervisor
        self.journal, self.settings = journal, settings
        self.ticks = 0
        self.flagged: Counter[str] = Counter()
        self.session_fault: Fault | None = None
        self._eyes, self._last_t = eyes, 0.0
        self._grip = GripSense(arm.geometry.gripper_closed)
        self._squeeze = Squeeze()
        self._recent: deque[Pose] = deque(maxlen=PICTURE_DELAY_TICKS)
        self._sight: Sight | None = None
        self._monitors = {name: CameraMonitor(name) for name in cameras}

    def tick(self, t: float, late: bool = False) -> Frame:
        arm_fault = self.arm.read()
        senses = self._sense(t)
        session_fault = self._session_fault(senses)
        self.session_fault = self._held_up(t) or session_fault
        ready = len(senses.pictures) == len(self.cameras)
        health = Health(arm_fault or self.session_fault, ready, self.arm.hot)
        step = self.supervisor.step(senses, health)
        keeping = self.supervisor.driver.name == "system" and not arm_fault
        step = self._squeeze.apply(step, senses, self.settings.grip.squeeze, keeping)
        if step.release:
            self.arm.release()
        sent = self.arm.limit(step.goal)
        frame = self._frame(
            senses, step.goal, sent.goal, [*sent.flags, *self._flags(senses, step, late)]
        )
        self.flagged.update(frame.flags)
        self.journal.write(frame, senses, self.supervisor.news)
        self.supervisor.news = []
        self.arm.write(sent)  # at its fixed time in the tick, which subscribers need not wait for
        self._look(senses)
        self.ticks += 1
        return frame

    def _sense(self, t: float) -> Senses:
        state, action = self.arm.reading.pose, self.arm.limiter.goal
        for sight in self._eyes.results() if self._eyes else []:
            self._sight = sight
        latest = {name: camera.latest() for name, camera in self.cameras.items()}
        pictures = {name: picture for name, picture in latest.items() if picture}
        holding = self._grip.update(state, state if self.arm.let_go else action)
        run = self.supervisor.run
        settings = run.policy.applied(self.settings) if run else self.settings
        return Senses(self.ticks, t, state, action, holding, pictures, self._sight, settings)

    def _look(self, senses: Senses) -> None:
        self._recent.append(senses.state)
        seeing = not senses.holding and len(senses.pictures) == len(self.cameras)
        if not (every := LOOK_EVERY.get(self.supervisor.phase)):
            self._sight = None
        elif self._eyes and seeing and self.ticks % every == 0:
            poses, from_home = [self._recent[0], senses.state], self.supervisor.phase == "looking"
            self._eyes.submit(Glance(senses.pictures, poses, from_home))

    def _session_fault(self, senses: Senses) -> Fault | None:
        """Cameras and the recorder matter only while there are runs to do."""
        session, problem = self.supervisor.session, self.journal.sink.poll()
        faults = [
            monitor.check(senses.t, senses.pictures.get(name), self.cameras[name].problem)
            for name, monitor in self._monitors.items()
        ]
        if not session or session.complete:
            return None
        return next(filter(None, faults), Fault(problem) if problem else None)

    def _held_up(self, t: float) -> Fault | None:
        """The watcher would take a long gap between ticks for a stall."""
        gap_s, self._last_t = t - (self._last_t or t), t
        driving = self.supervisor.phase == "policy"
        return Fault(HELD_UP.format(gap_s)) if driving and gap_s > LONGEST_TICK_S else None

    def _flags(self, senses: Senses, step: Step, late: bool) -> list[str]:
        raised = {
            "late": late,
            "bus_miss": self.arm.misses > 0,
            "waiting": step.waiting,
            "holding": senses.holding,
            "grip_overload": Alarm.OVERLOAD in self.arm.reading.alarms[GRIPPER],
            "old_picture": any(senses.t - it.t > 2 * TICK_S for it in senses.pictures.values()),
        }
        return [flag for flag, is_so in raised.items() if is_so]

    def _frame(self, senses: Senses, requested: Pose, sent: Pose, flags: list[str]) -> Frame:
        run, tube, rig = self.supervisor.run, senses.tube, self.journal.rig
        aim = tube.point(senses.settings.grip.aim * rig.tube.length_m) if tube and rig else None
        return Frame(
            seq=senses.tick,
            t=senses.t,
            driver=self.supervisor.driver.name,
            phase=self.supervisor.phase,
            run=run.number if run else None,
            state=_rounded(senses.state),
            action=_rounded(sent),
            requested=[value if isfinite(value) else None for value in _rounded(requested)],
            load=_rounded(self.arm.reading.load),
            flags=flags,
            still_s=round(run.still_s, 3) if run else 0.0,
            tube=tube.shown() if tube else None,
            aim=None if aim is None else (round(aim[0], 4), round(aim[1], 4)),
            cameras={name: round(senses.t - each.t, 4) for name, each in senses.pictures.items()},
        )


def _rounded(values: Pose) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
