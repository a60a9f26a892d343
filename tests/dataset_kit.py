"""What the dataset tests share. LeRobot itself writes the bases and reads the results."""

import hashlib
import json

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.generated import COLOURS, SIZE, code_of, coded, numbered, shown
from robotd.datasets import CAMERA
from robotd.datasets.dataset import Dataset, numbers
from robotd.protocol import JOINTS
from robotd.protocol.lerobot import ACTION, STATE

BASE_TAG = 100  # of a base's first episode


def record(root, stories, cameras=("top", "wrist"), size=SIZE, fps=30, names=JOINTS, **encoder):
    """A dataset as `lerobot-record` leaves it, with several episodes to a video file."""
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    joints = {"dtype": "float32", "shape": (6,), "names": [f"{name}.pos" for name in names]}
    video = {"dtype": "video", "shape": (*size[::-1], 3), "names": ["height", "width", "channels"]}
    features = {STATE: joints, ACTION: joints} | {CAMERA + name: dict(video) for name in cameras}
    options = {"streaming_encoding": True, "encoder_drop_on_full": False, "encoder_threads": 1}
    options["rgb_encoder"] = RGBEncoderConfig(**{"vcodec": "h264"} | encoder)
    dataset = LeRobotDataset.create("local/base", fps, features, root, "so_follower", **options)
    for tag, story in enumerate(stories, BASE_TAG):
        for state, action in zip(coded(story.poses, tag), story.poses, strict=True):
            row = {STATE: np.float32(state), ACTION: np.float32(action), "task": "pick up the tube"}
            pictures = {CAMERA + name: numbered(name, code_of(state), size) for name in cameras}
            dataset.add_frame(row | pictures)
        dataset.save_episode()
    dataset.finalize()
    return root


def load(root):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    datasets.config.HF_DATASETS_CACHE = root.parent / "cache"  # not the user's
    return LeRobotDataset("local/test", root=root, return_uint8=True)


def assert_own_pictures(root):
    """Every row, as LeRobot gives it to a policy, shows its own code in each camera's colour."""
    dataset = load(root)
    assert len(dataset.meta.video_keys) == 2
    for row in (dataset[index] for index in range(len(dataset))):
        for key in dataset.meta.video_keys:
            code, colour = shown(row[key].permute(1, 2, 0).numpy())
            assert code == code_of(row[STATE])
            assert colour == pytest.approx(COLOURS[key.removeprefix(CAMERA)], abs=7)


def frames_of(root):
    """For each episode, its rows' numbers in the run or the base that they came from."""
    rows = Dataset(root).rows(STATE).values()
    return [[code_of(state) % 1000 for state in numbers(table, STATE)] for table in rows]


def digests(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def edit_rows(root, change):
    """`change` alters the first table's rows, given as a list of dicts."""
    table = pq.read_table(path := Dataset(root).table_files[0])
    change(rows := table.to_pylist())
    pq.write_table(table.from_pylist(rows, table.schema), path)


def edit_info(root, change):
    change(info := json.loads((path := root / "meta/info.json").read_text()))
    path.write_text(json.dumps(info))
