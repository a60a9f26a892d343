"""`robotd bench inference`: stock LeRobot and robotd's engine in turn, on the same inputs."""

import os
import sys
from contextlib import redirect_stdout
from statistics import median

import torch
from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.fast.check import errors, in_float32, race
from robotd.inference.checkpoint import QUIET, Checkpoint
from robotd.inference.feeding import views_at_load
from robotd.inference.lerobot_engine import LeRobotEngine
from robotd.inference.messages import Load
from robotd.protocol.frames import Engine


class Timing(BaseModel):
    engine: Engine
    device: str
    threads: int
    stock_s: float  # medians, for a chunk
    robotd_s: float
    ratio: float
    max_error: float  # in normalised action, from stock in float32
    errors: dict[str, float]


def measure(load: Load, checkpoint: Checkpoint, rounds: int) -> Timing:
    """Every second round has real-time chunking on. No input is one of the load's check."""
    if checkpoint.config.type != "smolvla":
        raise RobotdError(f"It is {checkpoint.config.type}, which robotd runs as LeRobot does.")
    os.environ.update(QUIET)
    with redirect_stdout(sys.stderr):
        engine = LeRobotEngine(checkpoint, load)
    model, sampler = engine.policy.model, engine.policy.model.sample_actions
    probes = [
        engine.probe(view, seed) for seed, view in enumerate(views_at_load(load, 2 + rounds))
    ][2:]
    stock_s, robotd_s = (median(it[1:]) for it in race(model, sampler, [probes[0], *probes]))
    outcomes = [probe.outcome(model, sampler) for probe in probes]
    with in_float32(model):
        found = errors(outcomes, [probe.outcome(model) for probe in probes])
    return Timing(
        engine=engine.info.engine or Engine(),
        device=engine.info.device,
        threads=torch.get_num_threads(),
        stock_s=round(stock_s, 4),
        robotd_s=round(robotd_s, 4),
        ratio=round(stock_s / robotd_s, 2),
        max_error=found["actions"],
        errors=found,
    )
