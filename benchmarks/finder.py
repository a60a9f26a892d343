"""The tube finder and the check for a moved camera: on the twin, and on real footage.

python -m benchmarks.finder twin --first-seed 100000 --twins 31
python -m benchmarks.finder footage VIDEO...    # none may show a tube
"""

import argparse
import colorsys
import json
from collections import Counter
from contextlib import closing

import cv2
import numpy as np

from benchmarks.rescue import in_arms_frame
from robotd.arm.geometry import Geometry, Mounting
from robotd.arm.kinematics import wrap
from robotd.daemon.twin_survey import twin_rig
from robotd.errors import RobotdError
from robotd.twin.cameras import Renderer
from robotd.twin.helper import AWAY, HOME_DEG
from robotd.twin.variation import Variation
from robotd.twin.world import World
from robotd.vision.backdrop import pack
from robotd.vision.eyes import Eyes
from robotd.vision.finder import TubeFinder
from robotd.vision.pictures import Taken, encode
from robotd.vision.table_view import CameraMap
from robotd.vision.tube import TubeLook, TubePose

WRONG_M, WRONG_RAD = 0.01, 0.3
OUT_OF_VIEW = np.array([110.0, -100, 90, 60, 0, 0])


class Studio:
    """Still pictures of one twin, with the arm at home."""

    def __init__(self, variation):
        self.world = World(variation)
        self.world.pose_by_hand(HOME_DEG)
        self._renderer = Renderer(self.world)
        self.close = self._renderer.close

    def shoot(self, tube, camera="top", shift_m=0.0):
        self.world.place_tube(tube)
        self.world.model.camera("top").pos[1] += shift_m
        pixels = self._renderer.render(camera, self.world.data.qpos, tube.x_m)
        self.world.model.camera("top").pos[1] -= shift_m
        return Taken(0.0, encode(pixels))


def on_twin(variation, days=5, spots=4):
    """Counts what was said about pictures from other days than the calibration's."""
    rig, counts = twin_rig(variation), Counter()
    geometry, home = Geometry(rig.servos, rig.mounting), [np.array(rig.home)]
    finder, eyes = (kind(rig.camera, rig.tube, geometry) for kind in (TubeFinder, Eyes))
    rng = np.random.default_rng(variation.seed)
    for day in range(1, days + 1):
        with closing(Studio(variation.another_day(day))) as studio:
            for _ in range(spots):
                tube = TubePose(*rng.uniform((0.18, -0.12, -np.pi), (0.28, 0.12, np.pi)))
                sight = finder.look(picture := studio.shoot(tube), home, afresh=True)
                counts["false alarm"] += bool(eyes.displaced({"top": picture}))
                if not sight.clear:
                    counts["unsure"] += 1
                    continue
                true = in_arms_frame(tube, variation)
                error_m = np.linalg.norm(sight.tube.point(0) - true.point(0))
                turned = abs(wrap(sight.tube.heading - true.heading))
                counts["wrong" if error_m > WRONG_M or turned > WRONG_RAD else "found"] += 1
            counts["empty"] += 1
            counts["false find"] += finder.look(studio.shoot(AWAY), home, afresh=True).clear
            moved = eyes.displaced({"top": studio.shoot(tube, shift_m=0.008)})
            counts["8 mm noticed"] += bool(moved)
            swapped = eyes.displaced({"top": studio.shoot(tube, "wrist"), "wrist": picture})
            counts["swap noticed"] += bool(swapped and swapped.swapped)
    return counts


def on_footage(path, every=10, looks=12, seed=0):
    """The first picture stands in for the empty table, seen from above at 1 mm a pixel.

    Half of the tubes looked for have any colours, half have two of the footage's own.
    """
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read())[0]:
        frames += [frame[1]] if video.get(cv2.CAP_PROP_POS_FRAMES) % every == 1 % every else []
    height, width, _ = frames[0].shape
    lens = np.array([(600, 0, width / 2), (0, 600, height / 2), (0, 0, 1)])
    projection = lens @ [(0, 1, 0, 0), (1, 0, 0, -0.2), (0, 0, -1, 0.6)]
    camera = CameraMap(
        name="top", size=(width, height), projection=projection.tolist(), backdrop=pack(frames[0])
    )
    geometry = Geometry(World(Variation.draw(0)).calibration, Mounting())
    rng, counts, pictures = np.random.default_rng(seed), Counter(), [*map(encode, frames)]
    for number in range(looks):
        if own := number % 2:
            body, cap = rng.choice(frames[rng.integers(len(frames))].reshape(-1, 3), 2).tolist()
        else:
            body, cap = (255 * np.array(colorsys.hsv_to_rgb(*rng.random(3))) for _ in range(2))
        sizes = {"length_m": 0.115, "cap_length_m": 0.018, "cap_width_m": 0.022}
        look = TubeLook(**sizes, diameter_m=0.026, crimp_width_m=0.039, body_bgr=body, cap_bgr=cap)
        finder, kind = TubeFinder(camera, look, geometry), "own colours" if own else "any colours"
        for jpeg in pictures:
            counts[f"looks, {kind}"] += 1
            sight = finder.look(Taken(0.0, jpeg), [OUT_OF_VIEW], afresh=True)
            counts[f"false finds, {kind}"] += sight.clear
    eyes = Eyes(camera, look, geometry)
    counts["pictures"] = len(pictures)
    counts["called moved"] = sum(bool(eyes.displaced({"top": Taken(0.0, j)})) for j in pictures)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("where", choices=["twin", "footage"])
    parser.add_argument("videos", nargs="*")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--twins", type=int, default=31)
    args = parser.parse_intermixed_args()
    if args.where == "footage":
        for video in args.videos:
            print(video, json.dumps(on_footage(video, seed=args.first_seed)), flush=True)
        return
    total = Counter()
    for seed in range(args.first_seed, args.first_seed + args.twins):
        try:
            counts = on_twin(Variation.for_benchmarks(seed))
        except RobotdError:
            counts = Counter(["not calibrated"])
        print(seed, json.dumps(counts), flush=True)
        total.update(counts)
    print(json.dumps(total))


if __name__ == "__main__":
    main()
