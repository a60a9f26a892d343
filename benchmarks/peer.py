"""LeRobot's rollout, tuned for its loop rate, on the rig of the workspace in the current folder."""

import json
import os
import sys
import tomllib
from pathlib import Path

os.environ.update(
    {} if "--sync" in sys.argv else {"OMP_NUM_THREADS": "1"}, HF_HUB_DISABLE_TELEMETRY="1"
)

import cv2

from robotd.vision.pictures import decode
from robotd.vision.sources import open_source

SHAPE = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480, cv2.CAP_PROP_FPS: 30}


class TwinCapture:
    """Gives LeRobot the twin's pictures, decoded as OpenCV would decode a webcam's."""

    def __new__(cls, index, *more, real=cv2.VideoCapture):
        return real(index, *more) if isinstance(index, str) else super().__new__(cls)  # a file

    def __init__(self, index, *_):
        self._source = open_source(list(CONFIG["cameras"].values())[index]["source"], (640, 480))

    def read(self):
        return True, decode(next(jpeg for jpeg in self._source if jpeg))

    def get(self, key):
        return SHAPE[key]

    def isOpened(self, *_):
        return True

    set = release = isOpened


if __name__ == "__main__":
    from lerobot.scripts.lerobot_rollout import main

    CONFIG = tomllib.loads(Path("robotd.toml").read_text())
    cv2.VideoCapture = TwinCapture
    camera = {"type": "opencv", "width": 640, "height": 480, "fps": 30}
    cameras = {name: camera | {"index_or_path": i} for i, name in enumerate(CONFIG["cameras"])}
    options = {
        "strategy.type": "episodic",
        "policy.path": sys.argv[1],
        "robot.type": "so101_follower",
        "robot.port": CONFIG["arm"]["port"],
        "robot.id": "follower",
        "robot.calibration_dir": Path(CONFIG["arm"]["calibration"]).parent,
        "robot.cameras": json.dumps(cameras),
        "inference.type": "rtc",
        "inference.rtc.enabled": "false",
        "inference.queue_threshold": 60,
        "inference.action_starvation_grace_s": 30,
        "inference.max_observation_age_s": 60,
        "play_sounds": "false",
        "dataset.repo_id": "local/rollout_peer",
        "dataset.root": "peer",
        "dataset.push_to_hub": "false",
        "dataset.single_task": "pick up the tube",
        "dataset.num_episodes": 3,
        "dataset.episode_time_s": 20,
        "dataset.reset_time_s": 0,
        "dataset.streaming_encoding": "true",
        "dataset.encoder_threads": 1,
        "dataset.rgb_encoder.vcodec": "h264",
        "dataset.rgb_encoder.preset": "ultrafast",
    }
    if "--sync" in sys.argv:  # on a CPU this gives SmolVLA the most new goals, with every thread
        options = {key: value for key, value in options.items() if not key.startswith("inference")}
        options |= {"dataset.num_episodes": 1, "dataset.episode_time_s": 60}
    sys.argv[1:] = [f"--{key}={value}" for key, value in options.items()]
    main()
