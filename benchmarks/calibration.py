"""`robotd calibrate` on one new twin for each seed: its own figure, and its error in truth.

python -m benchmarks.calibration --first-seed 100000 --twins 30
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import numpy as np

from benchmarks.rescue import Bench
from robotd.daemon.twin_survey import twin_rig
from robotd.errors import RobotdError
from robotd.motion.follower import Follower
from robotd.motion.paths import Via, path
from robotd.motion.script import Script
from robotd.rescue.grasp import jaws_at
from robotd.survey.stage import Stage
from robotd.twin.helper import AWAY
from robotd.twin.variation import Variation
from robotd.vision.finder import TubeFinder
from robotd.vision.tube import TubePose

HEIGHT_M = 0.012


class Point(Script):
    def __init__(self, geometry, tube):
        super().__init__(geometry)
        self._tube = tube

    def run(self):
        above, low = (
            jaws_at(self.geometry, self._tube.point(0), height_m, -np.pi / 2, self.now.action)
            for height_m in (0.05, HEIGHT_M)
        )
        yield from self.travel(above)
        follower = Follower(self.now)
        for pose in [*path(self.geometry, follower.start, [Via(low, 0.08)]), *[low] * 15]:
            yield follower.goal(pose, self.now.state)


def true_errors(variation, rig, spots=5):
    """On another day: see the tube, take it away, point at it, and measure the miss in truth."""
    between, errors = np.random.default_rng([variation.seed, 9]).uniform, []
    with ExitStack() as stack:
        bench = Bench(variation, stack, rig=rig)
        stage, world, geometry = Stage(bench.controller, bench.tick), bench.world, bench.geometry
        finder = TubeFinder(rig.camera, rig.tube, geometry)
        for _ in range(spots):
            spot = between(*rig.area.x_m), between(*rig.area.y_m), between(-np.pi, np.pi)
            world.place_tube(TubePose(*spot))
            stage.perform(bench.supervisor.going_to(np.array(rig.home)))
            picture, truth = bench.station.cameras["top"].latest(), world.tube_pose()
            sight = finder.look(picture, [bench.controller.arm.reading.pose], afresh=True)
            world.place_tube(AWAY)
            if sight.clear:
                stage.perform(Point(geometry, sight.tube))
                tool = world.data.site("tool").xpos
                up_m = tool[2] - 0.0059 - variation.table_z_m - HEIGHT_M
                errors.append([np.linalg.norm(tool[:2] - truth.point(0)), up_m])
                stage.perform(bench.supervisor.going_to(np.array(rig.home)))
    return 1000 * np.array(errors).reshape(-1, 2)


def trial(seed):
    variation = Variation.for_benchmarks(seed)
    try:
        rig = twin_rig(variation)
    except RobotdError as error:
        return {"seed": seed, "error": str(error)}
    errors = true_errors(variation, rig)
    return {
        "seed": seed,
        "spots": len(rig.held_out_mm),
        "held_out_mm": round(np.mean(rig.held_out_mm), 2),
        "pointed": len(errors),
        "across_mm": round(errors[:, 0].mean(), 2),
        "height_mm": round(errors[:, 1].mean(), 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--twins", type=int, default=30)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    seeds, rows = range(args.first_seed, args.first_seed + args.twins), []
    with ProcessPoolExecutor(args.jobs) as pool:
        for row in pool.map(trial, seeds):
            print(json.dumps(row), flush=True)
            rows += [] if "error" in row else [row]
    print(f"{len(rows)} of {args.twins} calibrated; median and worst twin:")
    for key in ("held_out_mm", "across_mm", "height_mm"):
        print(key, np.percentile([abs(row[key]) for row in rows], [50, 100]).round(2))


if __name__ == "__main__":
    main()
