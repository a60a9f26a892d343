"""SmolVLA in robotd and in stock LeRobot: the errors on real frames, a chunk's time, and loading.

python -m benchmarks.smolvla errors outputs/smolvla VIDEO...
python -m benchmarks.smolvla speed outputs/smolvla [--compiled]
python -m benchmarks.smolvla load outputs/smolvla [--stock]
"""

import argparse
import json
import resource
import time
from pathlib import Path
from statistics import median

import av
import numpy as np

from robotd.inference.engines import Engines
from robotd.inference.feeding import made_up
from robotd.inference.messages import Load
from robotd.protocol.sessions import PolicyFile, PolicySpec
from robotd.setup.policy import STAND_IN
from robotd.vision.pictures import Taken, encode

SHORT = "pick up the tube"
LONG = (
    "Reach for the white tube with the red cap that lies on the wooden table, close the gripper "
    "gently around it a little way from the middle toward the cap, lift it straight up by five "
    "centimetres and hold it there without dropping it"
)


def loaded(checkpoint, task=SHORT, engine="auto"):
    features = json.loads((checkpoint / "config.json").read_text())["input_features"]
    cameras = {key.rpartition(".")[2]: (640, 480) for key in features if "images" in key}
    file = PolicyFile(checkpoint=str(checkpoint), task=task, units="degrees", engine=engine)
    fields = {"workspace": Path(), "seed": 0, "calibration": STAND_IN, "rig": None}
    engines = Engines(
        load := Load(policies=[PolicySpec(name="p", file=file)], cameras=cameras, **fields)
    )
    assert not (problem := engines.load().problem), problem
    return engines._engines["p"], load


def errors(args):
    from robotd.fast import check

    engine, load = loaded(args.checkpoint)
    pictures = []
    for path in args.videos:
        with av.open(path) as video:
            frames = (frame for at, frame in enumerate(video.decode(video=0)) if at % 100 == 50)
            pictures += [Taken(0, encode(frame.to_ndarray(format="bgr24"))) for frame in frames]
    order, model, rows = (
        np.random.default_rng(0).permutation(len(pictures)),
        engine.policy.model,
        [],
    )
    for seed in range(min(12, len(pictures) // len(load.cameras))):
        chosen = (pictures[at] for at in order[seed * len(load.cameras) :])
        probe = engine.probe(dict(zip(load.cameras, chosen, strict=False)), 50 + seed)
        outcomes = probe.outcome(model, model.sample_actions), probe.outcome(model)
        with check.in_float32(model):
            reference = probe.outcome(model)
        rows.append([list(check.errors([each], [reference]).values()) for each in outcomes])
        print(rows[-1], flush=True)
    print(engine.info.engine, len(rows), "inputs; robotd and stock:", *check.BOUNDS, sep="\n")
    print("median", np.median(rows, axis=0).tolist(), "worst", np.max(rows, axis=0).tolist())


def speed(args):
    import torch

    from robotd.fast.check import stock

    engine, load = loaded(args.checkpoint, LONG if args.long else SHORT)
    model = engine.policy.model
    rivals = {"robotd": model.sample_actions, "stock": stock(model)}
    if args.compiled:  # as compile_model=True does
        rivals["compiled"] = torch.compile(stock(model), mode=model.config.compile_mode)
    probes = [engine.probe(made_up(load, 20 + index), 2 * index) for index in range(6)]
    times = [[probe.seconds(rival) for rival in rivals.values()] for probe in probes]
    found = dict(zip(rivals, map(median, zip(*times[1:], strict=True)), strict=True))
    print(engine.info.engine, "first calls", times[0])
    print({name: (round(s, 3), round(s / found["robotd"], 2)) for name, s in found.items()})


def load(args):
    started = time.monotonic()
    engine, _ = loaded(args.checkpoint, engine="lerobot" if args.stock else "auto")
    seconds, megabytes = time.monotonic() - started, resource.getrusage(0).ru_maxrss / 1000
    print(engine.info, f"\nready after {seconds:.1f} s, peak {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["errors", "speed", "load"])
    parser.add_argument("checkpoint", type=lambda given: Path(given).resolve())
    parser.add_argument("videos", nargs="*")
    for flag in ("--stock", "--compiled", "--long"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_intermixed_args()
    globals()[args.what](args)
