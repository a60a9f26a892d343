"""Build and trim by the quickest way that LeRobot's own API allows. Run by benchmarks.datasets.

It is handed the frames to keep, encodes each success only once and checks nothing. It streams into
the encoder, in a process for each core, and never joins video files.
"""

import json
import multiprocessing
import os
import sys
import time
from itertools import compress, islice
from pathlib import Path

import av
import cv2
import numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.dataset_tools import merge_datasets
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from robotd.datasets import CAMERA
from robotd.datasets.stills import without
from robotd.protocol.lerobot import ACTION, STATE
from robotd.recording.playback import read_pictures
from robotd.recording.reader import read_frames

PROCESSES = int(os.environ.get("PEER_PROCESSES", os.cpu_count()))
THREADS = int(os.environ.get("PEER_THREADS", 1)) or None


def kept(source):
    return ~without(source["ranges"], source["ranges"][-1][1])


def run_rows(source, _):
    path = Path(source["path"])
    for frame, jpegs in compress(
        zip(read_frames(path), read_pictures(path), strict=True), kept(source)
    ):
        row = {STATE: np.float32(frame.state), ACTION: np.float32(frame.action)}
        for name, jpeg in jpegs.items():
            row[CAMERA + name] = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        yield row


def episode_rows(source, dataset):
    """Decodes straight through: indexing the dataset would seek for every picture."""
    meta, index, keep = dataset.meta, source["source_episode"], kept(source)
    first = meta.episodes[index]["dataset_from_index"]
    table = dataset.hf_dataset.with_format("numpy")[first : first + len(keep)]
    videos = [av.open(meta.root / meta.get_video_file_path(index, key)) for key in meta.video_keys]
    pictures = zip(*(islice(video.decode(video=0), len(keep)) for video in videos), strict=True)
    scalers = [av.video.reformatter.VideoReformatter() for _ in videos]
    for number, frames in compress(enumerate(pictures), keep):
        row = {key: table[key][number] for key in (STATE, ACTION)}
        for key, frame, scaler in zip(meta.video_keys, frames, scalers, strict=True):
            row[key] = scaler.reformat(frame, format="rgb24").to_ndarray()
        yield row


def record(base, rows, sources, root):
    like = LeRobotDataset("local/base", root=base)
    features = {key: like.features[key] for key in (ACTION, STATE, *like.meta.video_keys)}
    dataset = LeRobotDataset.create(
        "local/part",
        like.fps,
        features,
        root,
        robot_type=like.meta.robot_type,
        rgb_encoder=RGBEncoderConfig.from_video_info(features[like.meta.video_keys[0]]["info"]),
        streaming_encoding=True,
        encoder_drop_on_full=False,
        encoder_threads=THREADS,
        video_files_size_in_mb=1e-6,
    )
    for source in sources:
        for row in rows(source, like):
            dataset.add_frame(row | {"task": "pick up the tube"})
        dataset.save_episode()
    dataset.finalize()


def main(base, manifest, out):
    started, sources = time.perf_counter(), json.loads(manifest.read_text())["sources"]
    building = sources[0]["type"] == "base"
    by_copies = {}
    for source in sources:
        if source["type"] != "base" and not source["repeat"]:
            copies = sum(each["path"] == source["path"] for each in sources) if building else 1
            by_copies.setdefault(copies, []).append(source)
    jobs, roots = [], [base] if building else []
    for copies, group in by_copies.items():
        for share in filter(None, (group[start::PROCESSES] for start in range(PROCESSES))):
            root = out / f"part-{len(jobs)}"
            jobs.append((base, run_rows if building else episode_rows, share, root))
            roots += [root] * copies
    with multiprocessing.get_context("fork").Pool(PROCESSES) as pool:
        pool.starmap(record, jobs, chunksize=1)
    parts = [LeRobotDataset("local/part", root=root) for root in roots]
    if len(parts) > 1:
        parts = [merge_datasets(parts, "local/merged", out / "merged", concatenate_videos=False)]
    print(json.dumps({"frames": len(parts[0]), "work_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
