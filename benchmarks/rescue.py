"""The rescue skill and the judge against ground truth, on twins that calibrate themselves.

python -m benchmarks.rescue --first-seed 100000 --twins 31 --runs 8
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from robotd.arm.kinematics import PAN_AXIS_X_M
from robotd.daemon.lockstep import LockstepStation
from robotd.daemon.twin_survey import Nowhere, twin_rig
from robotd.errors import RobotdError
from robotd.protocol import TICK_HZ, TICK_S
from robotd.protocol.sessions import PolicySpec, Progress, SessionSpec
from robotd.protocol.settings import Settings
from robotd.twin.variation import Variation
from robotd.vision.tube import TubePose

PAUSE_M_S = 0.005
START_FRAMES = 6  # a stalled arm has to get going, through the servos' three frames of lag


class Memory(Nowhere):
    """A sink that keeps frames and events, and renders no picture."""

    def __init__(self):
        self.frames, self.events = [], []

    def frame(self, frame, pictures):
        self.frames.append(frame)

    def event(self, event):
        self.events.append(event)


@dataclass
class Truth:
    tool: np.ndarray
    tube: object
    height_m: float
    touching: set


class Bench:
    """The daemon's controller on a lockstep twin, with the truth noted beside each frame."""

    def __init__(self, twin, stack, settings=None, rig=None, sink=None, **parts):
        """`twin` is a seed or a variation; `parts` are a leader or a skill."""
        variation = Variation.draw(twin) if isinstance(twin, int) else twin
        rig = rig or twin_rig(replace(Variation.draw(variation.seed), shadows=variation.shadows))
        self.station = LockstepStation(variation, stack)
        vars(self.station).update(parts, rig=rig)
        self.world, self.log, self.truth = self.station.world, Memory(), []
        self.controller = self.station.controller(sink or self.log, settings or Settings())
        self.supervisor = self.controller.supervisor
        self.geometry, self._seed = self.controller.arm.geometry, variation.seed

    def start(self, runs=1, **options):
        usual = {"seed": self._seed, "policies": [PolicySpec(name="practice")]}
        spec = SessionSpec(name="bench", runs=runs, **usual | options)
        self.station.start(spec, Progress(), self.controller, Path())
        return self.supervisor.session

    def tick(self):
        t, _ = self.station.next_tick(lambda _: None)
        world = self.world
        tool = world.data.site("tool").xpos.copy()
        self.truth.append(
            Truth(tool, world.tube_pose(), world.tube_height_m(), world.touching_tube())
        )
        return self.controller.tick(t)

    def until(self, condition, within_s=120):
        for _ in range(round(within_s * TICK_HZ)):
            if condition():
                return
            self.tick()
        raise TimeoutError(f"still in phase {self.supervisor.phase}: {self.supervisor.message}")

    def events(self, kind):
        return [event for event in self.log.events if event.kind == kind]


def in_arms_frame(tube, variation):
    """A calibration takes the pan's zero as straight ahead."""
    turn = np.radians(variation.joint_zero_deg[0])
    at = (complex(tube.x_m, tube.y_m) - PAN_AXIS_X_M) * np.exp(1j * turn) + PAN_AXIS_X_M
    return TubePose(at.real, at.imag, tube.heading + turn)


def lifted_at(truth):
    """The first frame of a second in which the tube is 5 cm up and clear of the table."""
    index = 0
    for up, group in groupby(t.height_m >= 0.05 and "table" not in t.touching for t in truth):
        length = len(list(group))
        if up and length >= TICK_HZ:
            return index
        index += length
    return None


def trial(twin, settings=None, session_seed=None):
    with ExitStack() as stack:
        bench = Bench(twin, stack, settings)
        seed = bench.world.variation.seed
        session = bench.start(seed=seed if session_seed is None else session_seed)
        bench.until(lambda: not session.active or bench.supervisor.phase == "operator")
        length_m = bench.world.variation.tube_length_m
    if not session.results:
        return {"seed": seed, "rescue": False, "agrees": False, "reason": bench.supervisor.message}
    result, frames, truth = session.results[0], bench.log.frames, bench.truth
    # The reset holds for a moment first, so the second of holding may end just inside it.
    lifted = lifted_at(truth[: bench.events("result")[0].seq + 6])
    handover = next((frame.seq for frame in frames if frame.driver == "expert"), None)
    by_policy = lifted is not None and (handover is None or lifted < handover)
    truly_by = "policy" if by_policy else "expert" if lifted is not None else None
    row = {
        "seed": seed,
        "outcome": result.outcome,
        "rescue": handover is not None,
        "agrees": result.finished_by == truly_by,
        "lifted": lifted is not None,
        "tries": result.tries,
        "reason": result.reason,
    }
    if lifted is not None:
        spot = session.next_spot(bench.station.rig.area)
        laid = in_arms_frame(truth[-1].tube, bench.world.variation)
        row["laid_mm"] = 1000 * float(np.linalg.norm(laid.point(0) - spot.point(0)))
    if handover is None:
        return row
    step = np.subtract(frames[handover].action, frames[handover - 1].action)
    row["handover_step"] = float(np.abs(step).max())
    if lifted is not None:
        row["rescue_s"] = (lifted - handover) * TICK_S
    if contacts := bench.events("contact"):
        at = truth[contacts[-1].seq]
        along = (at.tool[:2] - at.tube.point(0)) @ at.tube.axis / length_m
        row["aim_error"] = abs(float(along) - bench.controller.settings.grip.aim)
    if closings := bench.events("closing"):
        path = np.array([each.tool for each in truth[handover : closings[0].seq + 1]])
        moving = np.linalg.norm(np.diff(path, axis=0), axis=1) / TICK_S >= PAUSE_M_S
        started = max(np.flatnonzero(~moving[:START_FRAMES]) + 1, default=0)
        row["start_s"] = float(started * TICK_S)
        row["pause_frames"] = int(np.count_nonzero(~moving[started:]))
    return row


def summarise(rows):
    rescues = [row for row in rows if row["rescue"]]

    def spread(key, among=rescues):
        values = [row[key] for row in among if key in row]
        marks = np.percentile(values, [50, 95, 100]).round(3).tolist()
        return dict(zip(("median", "p95", "max"), marks, strict=True))

    return {
        "seeds": f"{rows[0]['seed']} to {rows[-1]['seed']}",
        "judge_agrees": f"{sum(row['agrees'] for row in rows)}/{len(rows)}",
        "lifted": f"{sum(row['lifted'] for row in rescues)}/{len(rescues)}",
        "first_try": sum(row["lifted"] and row["tries"] == 1 for row in rescues),
        "rescues_with_a_pause": sum(row.get("pause_frames", 0) > 0 for row in rescues),
        **{
            key: spread(key)
            for key in ("rescue_s", "aim_error", "handover_step", "start_s", "pause_frames")
        },
        "laid_mm": spread("laid_mm", rows),
    }


def on_twin(seed, runs):
    """Every other twin casts shadows. Each run has another light, clutter, tube pose and habit."""
    variation, rows = Variation.for_benchmarks(seed), []
    for day in range(1, runs + 1):
        spot = Variation.draw(seed * 100 + day).tube
        today = replace(variation.another_day(day), tube=spot)
        try:
            rows.append(trial(today, session_seed=seed * 100 + day) | {"day": day})
        except RobotdError as error:
            return [{"seed": seed, "rescue": False, "agrees": False, "reason": str(error)}]
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--twins", type=int, default=31)
    parser.add_argument("--runs", type=int, default=8, help="on each twin")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    rows, seeds = [], range(args.first_seed, args.first_seed + args.twins)
    with ProcessPoolExecutor(args.jobs) as pool:
        for found in pool.map(partial(on_twin, runs=args.runs), seeds):
            rows += found
            for row in found:
                if (
                    row["reason"]
                    or not row["agrees"]
                    or row["tries"] > 1
                    or row.get("pause_frames")
                ):
                    print(json.dumps(row), flush=True)
    print(json.dumps(summarise(rows), indent=1))


if __name__ == "__main__":
    main()
