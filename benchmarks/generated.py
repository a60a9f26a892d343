"""Runs and base datasets made to order, for the dataset tests and benchmarks.

Each frame has a code, its run's tag times 1,000 plus its number. The code is in the measured wrist
roll and drawn into the pictures, so any row can be checked against what it shows.
"""

from dataclasses import dataclass, field
from math import pi

import cv2
import numpy as np

from robotd import __version__
from robotd.arm import GRIPPER, PAN, ROLL
from robotd.arm.geometry import Geometry
from robotd.protocol import TICK_S
from robotd.protocol.frames import Event, Frame, PolicyInfo, RunHeader
from robotd.protocol.sessions import TUBE_STAGES, PolicySpec, RunResult, SessionSpec
from robotd.protocol.settings import Settings
from robotd.recording import run_file
from robotd.recording.writer import RunWriter
from robotd.twin.variation import Variation
from robotd.twin.world import World
from robotd.vision.pictures import encode

CALIBRATION = World(Variation.draw(0)).calibration
GEOMETRY = Geometry(CALIBRATION, None)
HOME = np.array([0.0, -20.0, 20.0, 60.0, 0.0, 30.0])
LOW = GEOMETRY.reach(np.array([0.22, 0.0, 0.015]), pi / 2, HOME)
COLOURS = {"top": (200, 60, 30), "wrist": (40, 90, 220), "side": (50, 190, 70)}  # RGB
SIZE, BITS = (96, 64), (3, 6)
CODES_PER_DEGREE = 2000


def numbered(camera, code, size=SIZE):
    """RGB: the code as black and white squares, above a band in the camera's colour."""
    cells = np.full((BITS[0] + 1, BITS[1], 3), COLOURS[camera], np.uint8)
    cells[:-1] = 255 * (code >> np.arange(np.prod(BITS)) & 1).reshape(*BITS, 1)
    return cv2.resize(cells, size, interpolation=cv2.INTER_NEAREST)


def shown(rgb):
    """The code and the colour in a numbered picture."""
    rows, columns = rgb.shape[0] // (BITS[0] + 1), rgb.shape[1] // BITS[1]
    cells = rgb[rows // 2 :: rows, columns // 2 :: columns].astype(int)
    bits = cells[:-1].mean(axis=2).ravel() > 127
    return int(bits @ (1 << np.arange(bits.size))), cells[-1].mean(axis=0)


def coded(poses, tag):
    states = np.array(poses)
    states[:, ROLL] = (1000 * tag + np.arange(len(states))) / CODES_PER_DEGREE
    return states


def code_of(state):
    return round(float(state[ROLL]) * CODES_PER_DEGREE)


def numbered_jpegs(cameras=("top", "wrist"), size=SIZE):
    return lambda code: {name: encode(numbered(name, code, size)[..., ::-1]) for name in cameras}


@dataclass
class Story:
    """A run, told stretch by stretch."""

    poses: list = field(default_factory=list)
    drivers: list = field(default_factory=list)
    flags: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def go(self, driver, frames, to=None, gripper=None, jitter=1.0, flags=()):
        start = self.poses[-1] if self.poses else HOME
        end = np.array(start if to is None else to)
        end[GRIPPER] = start[GRIPPER] if gripper is None else gripper
        poses = np.linspace(start, end, frames + 1)[1:]
        poses[:-1, PAN] += jitter * np.resize([1, -1], frames - 1)
        self.poses += list(poses)
        self.drivers += [driver] * frames
        self.flags += [list(flags)] * frames
        return self

    def stay(self, driver, frames, *flags):
        return self.go(driver, frames, jitter=0, flags=flags)

    def note(self, kind, **data):
        self.events.append((len(self.poses), kind, data))
        return self

    def grasp(self, driver, frames):
        closing = frames // 3
        self.go(driver, closing, gripper=12)
        return self.go(driver, frames - closing, HOME, flags=["holding"])

    def write(self, path, tag, jpegs=None, policy=None, header=None, **result):
        jpegs, policy = jpegs or numbered_jpegs(), policy or PolicySpec(name="practice")
        number, first = int(path.stem.removeprefix("run-")), 1000 * tag
        header = RunHeader(
            t=first * TICK_S,
            robotd=__version__,
            twin=True,
            lockstep=True,
            run=number,
            session=SessionSpec(name="generated", policies=[policy], runs=1),
            policy=policy,
            inference=PolicyInfo(
                kind="act", device="cpu", history=1, chunk_steps=50, execute_steps=50, latency_s=0
            ),
            chunk_mode="sequential",
            settings=Settings(),
            calibration=CALIBRATION.model_dump(),
            table=None,
        ).model_copy(update=header)
        facts = {"run": number, "policy": policy.name, "scripted": policy.scripted, "twin": True}
        usual = {"seconds": 9.0, "hover_s": 0.0, "score": None, "waited_s": 0.0}
        outcome = RunResult(**facts | usual | result).model_dump()
        events = [*self.events, (len(self.poses) - 1, "result", outcome)]
        writer = RunWriter(path)

        def add(topic, message, pictures=()):
            data = message.model_dump_json().encode()
            writer.write(writer.last_index + 1, topic, data, list(pictures))

        add("/run", header)
        for row, state in enumerate(coded(self.poses, tag)):
            now, pictures = {"seq": first + row, "t": (first + row) * TICK_S}, jpegs(first + row)
            for kind, data in (event[1:] for event in events if event[0] == row):
                add("/event", Event(**now, kind=kind, data=data))
            driver, action = self.drivers[row], self.poses[row].tolist()
            frame = Frame(
                **now,
                driver=driver,
                phase={"policy": "policy", "system": "reset"}.get(driver, "rescue"),
                run=number,
                state=state.tolist(),
                action=action,
                requested=action,
                load=[0.0] * 6,
                flags=self.flags[row],
                still_s=0.0,
                tube=None,
                cameras=dict.fromkeys(pictures, 0.0),
            )
            add("/frame", frame, pictures.values())
            if row % 12 == 11:  # a chunk as long as the recorder's, without its wait for the disk
                writer._mcap.flush()
        writer.finish()
        return path


def rescue(path, tag, frames=12, stalled=6, rescued=True, by="expert", **options):
    """`frames` is the length of the last try."""
    story = Story().go("policy", stalled, LOW).note("try", number=1).grasp(by, frames)
    ending = {"finished_by": by} if rescued else {"finished_by": None, "reason": "It missed."}
    story.stay("system", 3).write(path, tag, outcome="stall", tries=1, **ending, **options)


def success(path, tag, score, frames=12, **options):
    story = Story().go("policy", frames // 2, LOW).grasp("policy", frames - frames // 2)
    ending = {"outcome": "success", "finished_by": "policy", "score": score}
    story.stay("system", 3).write(path, tag, **ending, **options)


def published_round(session, rescue_frames=12, success_frames=12, share=1.0, **options):
    """43 rescues, 2 failed ones and 5 successes, of which four score above 0.25."""
    scores = [0.23, 0.58, 0.27, 0.41, 0.49][: max(1, round(5 * share))]
    rescues = [True] * round(43 * share) + [False] * round(2 * share)
    for tag, rescued in enumerate(rescues, 1):
        path = session / f"run-{tag:03d}.mcap"
        rescue(path, tag, rescue_frames, success_frames, rescued, **options)
    for tag, score in enumerate(scores, len(rescues) + 1):
        success(session / f"run-{tag:03d}.mcap", tag, score, success_frames, **options)
    return session


def evaluation(folder, wins, light=128, frames=4, jpegs=None, settings=None, table=None, **spec):
    """A session in which each policy wins the rounds that its string has a 1 for."""
    policies = [PolicySpec(name=name) for name in wins]
    runs = max(map(len, wins.values()))
    session = SessionSpec(name=folder.name, policies=policies, runs=runs, **spec)
    header = {"session": session, "settings": settings or Settings(), "table": table}
    stages, number = session.stages or TUBE_STAGES, 0
    plain = dict.fromkeys(("top", "wrist"), encode(np.full((*SIZE[::-1], 3), light, np.uint8)))
    for at in range(runs):
        between = np.random.default_rng([session.seed, at]).uniform
        tube = between(0.18, 0.25), between(-0.1, 0.1), between(-180, 180)
        for policy in (each for each in policies if wins[each.name][at:]):
            won, number = wins[policy.name][at] == "1", number + 1
            story = (
                Story()
                .go("policy", frames // 2, LOW)
                .go("policy" if won else "expert", frames // 2)
            )
            story.write(
                run_file(folder, number),
                number,
                jpegs or (lambda _: plain),
                policy,
                header,
                outcome="success" if won else "stall",
                finished_by="policy" if won else "expert",
                tries=int(not won),
                rescue_s=None if won else 2.5,
                seconds=between(6, 14),
                hover_s=between(0, 4),
                round=at + 1,
                tube=tube,
                stages={name: won or not index for index, name in enumerate(stages)},
                closed=won or bool(at % 2),
            )
    return folder
