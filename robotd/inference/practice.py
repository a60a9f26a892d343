"""The built-in `practice` policy: a script that fails the way learned policies do.

Like any policy it gets only joints and pictures.
"""

from dataclasses import replace

import numpy as np

from robotd.arm import GRIPPER, Pose, Vector
from robotd.arm.geometry import Geometry
from robotd.errors import RobotdError
from robotd.inference.messages import Load, Request
from robotd.motion.paths import Via, path, with_gripper
from robotd.motion.script import GiveUp
from robotd.protocol import TICK_HZ
from robotd.protocol.frames import PolicyInfo
from robotd.rescue.grasp import Grasp
from robotd.vision.finder import TubeFinder
from robotd.vision.pictures import Picture
from robotd.vision.tube import TubePose

CHUNK_STEPS = 50
HABITS = {
    "freeze_above": 0.25,
    "freeze_behind": 0.15,
    "nudge": 0.15,
    "close_on_air": 0.12,
    "hold_loosely": 0.10,
    "wander": 0.06,
    "succeed": 0.17,
}
SAG_DEG = np.array([0, -1.4, -1.2, 0, 0, 0])  # a learned policy picks this up from its teacher
JITTER_DEG = np.array([0.6, 0.5, 0.5, 0.9, 1.2, 0.6])


class Practice:
    def __init__(self, load: Load) -> None:
        if not load.rig:
            raise RobotdError("it needs the table calibration. Try it on the twin, with --twin.")
        self._rig, self._seed = load.rig, load.seed
        self._geometry = Geometry(load.calibration, load.rig.mounting)
        self._handover = 0
        self._plan: Vector = np.empty((0, 6))
        self._loop = 1  # this many steps at the plan's end repeat for ever
        self.info = PolicyInfo(
            kind="scripted",
            device="cpu",
            history=1,
            chunk_steps=CHUNK_STEPS,
            execute_steps=CHUNK_STEPS,
            latency_s=0.0,
        )

    def predict(self, request: Request, views: list[dict[str, Picture]]) -> Vector:
        if request.handover != self._handover:
            self._handover = request.handover
            self._rng = np.random.default_rng([self._seed, request.run, 2])
            self._start_run(np.array(request.states[0]), views[0][self._rig.camera.name])
        steps = request.played + np.arange(CHUNK_STEPS)
        loop_start = len(self._plan) - self._loop
        return self._plan[np.minimum(steps, loop_start + (steps - loop_start) % self._loop)]

    def _start_run(self, start: Pose, picture: Picture) -> None:
        seen = TubeFinder(self._rig.camera, self._rig.tube, self._geometry).look(picture, [start])
        self._plan, self._at = (start + SAG_DEG)[None], start
        habit = str(self._rng.choice(list(HABITS), p=list(HABITS.values())))
        try:
            if seen.tube:
                self._act(habit, seen.tube)
        except GiveUp:  # aimed out of reach: it freezes where it has got to
            habit = ""
        if not (seen.tube and habit == "wander"):
            self._loop = 10 * TICK_HZ
            self._hover(10, jitter=0.3 if habit in ("succeed", "hold_loosely") else 1.0)

    def _act(self, habit: str, tube: TubePose) -> None:
        between, look = self._rng.uniform, self._rig.tube
        if habit in ("succeed", "hold_loosely", "close_on_air"):
            if habit == "close_on_air":
                tube = _shifted(tube, self._rng.choice((-1, 1)) * between(0.042, 0.055), 0)
            grasp = self._reach(tube, between(0, 0.2))
            self._move(grasp.pose(0.007, 0.006), 0.05)
            self._hover(between(0.3, 2.5), jitter=0.3)
            self._move(grasp.pose(0.001, 0.004), 0.02)
            squeeze = between(-1, 1.5) if habit == "hold_loosely" else between(5, 8)
            gripper = self._geometry.gripper_for(grasp.width_m) - squeeze
            gripper = 0.0 if habit == "close_on_air" else gripper
            self._move(with_gripper(self._at, gripper), pace=0.3)
            self._move(with_gripper(grasp.pose(0.001, between(0.075, 0.11)), gripper), 0.07)
        elif habit == "wander":
            spots = [replace(tube, x_m=between(0.17, 0.26), y_m=y) for y in (-0.07, 0.07)]
            turns = [self._grasp(spot, 0).pose(0, between(0.05, 0.09)) for spot in spots]
            self._move(turns[0])
            before = len(self._plan)
            self._move(turns[1])
            self._move(turns[0])
            self._loop = len(self._plan) - before
        elif habit == "nudge":
            grasp = self._reach(tube, between(-0.35, 0.35))
            self._move(grasp.pose(0.008, 0.007), 0.05)
            self._move(grasp.pose(-between(0.005, 0.02), 0.007), 0.03)
            self._move(grasp.pose(0.0, between(0.01, 0.04)), 0.04)
        elif habit == "freeze_behind":
            grasp = self._reach(replace(tube, x_m=tube.x_m - between(0.03, 0.05)), 0)
            self._move(grasp.pose(0.008, between(0.018, 0.035)), 0.05)
        else:
            grasp = self._reach(_shifted(tube, between(-0.008, 0.008), between(-0.5, 0.5)), 0.1)
            self._move(grasp.pose(0.01, look.diameter_m + between(-0.008, 0.012)), 0.05)

    def _grasp(self, tube: TubePose, aim: float) -> Grasp:
        look = self._rig.tube
        return Grasp(self._geometry, look, tube, aim * look.length_m, self._at)

    def _reach(self, tube: TubePose, aim: float) -> Grasp:
        grasp = self._grasp(tube, aim)
        self._move(grasp.pose(0.008, 0.055), self._rng.uniform(0.03, 0.055))
        return grasp

    def _move(self, pose: Pose, speed_m_s: float = 0.06, pace: float = 1.0) -> None:
        poses = path(self._geometry, self._at, [Via(pose, speed_m_s)], pace)
        self._plan, self._at = np.vstack([self._plan, poses + SAG_DEG]), pose

    def _hover(self, seconds: float, jitter: float) -> None:
        noise = self._rng.normal(0, jitter * JITTER_DEG, (round(seconds * TICK_HZ), 6))
        poses = self._at + SAG_DEG + noise
        poses[:, GRIPPER] = poses[:, GRIPPER].clip(0)
        self._plan = np.vstack([self._plan, poses])


def _shifted(tube: TubePose, left_m: float, turn: float) -> TubePose:
    x_m, y_m = tube.point(0, left_m)
    return TubePose(x_m, y_m, tube.heading + turn)
