"""A session's policies behind one door: requests go in, answers come out, errors included."""

import os
import traceback
from collections.abc import Sequence
from typing import Protocol

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.extras import require
from robotd.inference.checkpoint import QUIET, Checkpoint
from robotd.inference.messages import Answer, Chunk, Load, Request
from robotd.inference.practice import Practice
from robotd.protocol.frames import PolicyInfo
from robotd.vision.pictures import Picture
from robotd.workspace.config import Workspace


class Engine(Protocol):
    info: PolicyInfo

    def predict(self, request: Request, views: list[dict[str, Picture]]) -> Vector:
        """A chunk of goals, one a row, from one view for each of the request's states."""


class Engines:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._engines: dict[str, Engine] = {}

    def load(self) -> Answer:
        os.environ.update(QUIET)
        load, name = self._load, ""
        try:
            # All are inspected before any is loaded, so that a misfit is refused in a moment.
            checkpoints = {}
            for policy in load.policies:
                name = policy.name
                if not policy.file:
                    self._engines[name] = Practice(load)
                elif policy.file.server:
                    require("remote")
                    from robotd.inference.remote import RemoteEngine

                    self._engines[name] = RemoteEngine(name, policy.file, load)
                else:
                    require("inference")
                    found = Checkpoint(policy.file.checkpoint, Workspace(load.workspace))
                    checkpoints[name] = found.fit(policy.file, [*load.cameras], load.calibration)
            for name, checkpoint in checkpoints.items():
                from robotd.inference.lerobot_engine import LeRobotEngine

                self._engines[name] = LeRobotEngine(checkpoint, load)
        except Exception as error:
            return _problem(f"Policy {name} cannot run", error)
        # Thinking takes none of lockstep's time, and a busy machine must not change its runs.
        timing = {"latency_s": 0.0} if load.lockstep else {}
        infos = {name: it.info.model_copy(update=timing) for name, it in self._engines.items()}
        return Answer(loaded=infos)

    def answer(self, request: Request, pictures: Sequence[Picture]) -> Answer:
        queue = iter(pictures)
        views = [{camera: next(queue) for camera in request.cameras} for _ in request.states]
        try:
            actions = self._engines[request.policy].predict(request, views).tolist()
            return Answer(
                chunk=Chunk(handover=request.handover, tick=request.tick, actions=actions)
            )
        except Exception as error:
            return _problem("The policy failed", error)  # its name may be withheld


def _problem(what: str, error: Exception) -> Answer:
    if isinstance(error, RobotdError):
        return Answer(problem=f"{what}: {error}")
    traceback.print_exception(error)
    return Answer(problem=f"{what}: {type(error).__name__}: {error!s:.600}")
