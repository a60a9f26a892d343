"""inspect, trim and check."""

import json
import os
import re
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generated import HOME, LOW, Story
from robotd.datasets.check import check
from robotd.datasets.dataset import Clip, Dataset
from robotd.datasets.inspection import inspect
from robotd.datasets.stills import scattered, spans, without
from robotd.datasets.trim import trim
from robotd.datasets.video import Encoding, decode, encode
from robotd.errors import RobotdError
from robotd.protocol.lerobot import ACTION
from tests.conftest import robotd
from tests.dataset_kit import assert_own_pictures, digests, edit_info, edit_rows, frames_of, record

STORIES = [
    Story().stay("human", 33).go("human", 6, LOW).stay("human", 30).go("human", 6, HOME),
    Story().go("human", 5, LOW).stay("human", 29).go("human", 5, HOME).stay("human", 36),
    Story().stay("human", 75),
]
KEPT = [[0, *range(33, 39), *range(69, 75)], list(range(39)), [0]]


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    return record(tmp_path_factory.mktemp("idle") / "$idle_{$", STORIES)


def test_inspect_counts_runs_by_place_and_plots_them(idle, tmp_path):
    found = json.loads(robotd(tmp_path, "dataset", "inspect", idle, "--json", "--plot", "a.svg"))
    counts = [found[key] for key in ("frames", "still", "leading", "trailing", "inner")]
    assert counts == [225, 201, 106, 36, 30]
    assert found["runs"]["leading"]["median"] == 53
    assert "$idle_{$: 89.3 % of 225 frames are still" in (tmp_path / "a.svg").read_text()
    assert "fixed timer" in robotd(tmp_path, "dataset", "inspect", idle)


def test_inspect_needs_only_the_tables_and_sees_a_wrong_clock(idle, tmp_path):
    shutil.copytree(idle / "data", tmp_path / "data")
    (tmp_path / "meta").mkdir()
    shutil.copy(idle / "meta/info.json", tmp_path / "meta")
    edit_rows(tmp_path, lambda rows: rows[30].update(timestamp=1.25, action=[np.nan] * 6))
    found = inspect(Dataset(tmp_path))
    assert (found.frames, found.clock_deviation_s, found.non_finite) == (225, 0.25, 1)


def test_inspect_reproduces_the_table_of_real_datasets(real):
    lines = re.findall(r"^\| (v\d\d-\S+) (\| \d+ .* % .*)", (real / "SOURCES.md").read_text(), re.M)
    assert len(lines) == 7
    for name, line in lines:
        it = inspect(Dataset(real / "datasets" / name))
        inner, long_runs = it.runs["inner"], sum(runs.long_runs for runs in it.runs.values())
        assert line == (
            f"| {it.episodes} | {it.frames} | {it.still} | {100 * it.still_share:.1f} % "
            f"| {it.leading} | {it.trailing} | {it.inner} ({inner.runs}, {inner.longest}) "
            f"| {long_runs} ({inner.long_runs}) |"
        )
        assert it.lengths.fixed_timer == name.startswith("v30-teleop")
    assert inspect(Dataset(real / "datasets/v30-empty")).frames == 0


@pytest.mark.parametrize(
    ("encoder", "encoded"),
    [
        ({"vcodec": "libsvtav1"}, 4),
        ({"vcodec": "h264"}, 4),
        ({"vcodec": "h264", "g": 20}, None),  # reorders its pictures
        ({"vcodec": "h264", "extra_options": {"profile": "baseline"}}, 26),  # another header
        ({"vcodec": "hevc"}, 106),
    ],
)
def test_trim_leaves_each_row_its_own_pictures(tmp_path, encoder, encoded):
    before = digests(source := record(tmp_path / "in", STORIES, **encoder))
    manifest = trim(source, tmp_path / "out")
    assert frames_of(tmp_path / "out") == KEPT
    assert_own_pictures(tmp_path / "out")
    assert encoded is None or manifest.notes[1].startswith(f"{encoded} of 106 pictures")
    assert digests(source) == before


def test_the_control_cuts_as_much_elsewhere_by_its_seed(idle, tmp_path):
    robotd(tmp_path, "dataset", "trim", idle, "--out", "a", "--control", "--seed", "1")
    trim(idle, tmp_path / "b", control_seed=1)
    trim(idle, tmp_path / "c", control_seed=2)
    a, b, c = (frames_of(tmp_path / name) for name in "abc")
    assert KEPT != a == b != c
    assert list(map(len, a)) == list(map(len, c)) == list(map(len, KEPT))
    assert_own_pictures(tmp_path / "a")


@given(st.lists(st.booleans(), max_size=60), st.integers(0, 99))
def test_a_random_cut_is_as_large_and_spares_the_first_frame(mask, seed):
    cuts, length = spans(np.array([False, *mask])), len(mask) + 1
    keep = without(scattered(cuts, length, np.random.default_rng(seed)), length)
    assert keep[0]
    assert keep.sum() == length - sum(mask)


def test_real_v21_videos_are_trimmed_mostly_untouched(real, tmp_path):
    source = shutil.copytree(real / "datasets/v21-teleop-video", tmp_path / "in")
    with pytest.raises(RobotdError, match=r"episode 1: .*phone.* is missing"):
        trim(source, tmp_path / "out")
    edit_info(source, lambda info: info["features"].pop("observation.images.phone"))
    manifest = trim(source, tmp_path / "out")
    assert manifest.frames_left_out == {"in still runs": 66 + 262 + 215}
    key, same = "observation.images.laptop", []
    before, after = (Dataset(tmp_path / name).episodes[2].clips[key] for name in ("in", "out"))
    keep = iter(~without(manifest.sources[2].ranges, 563))
    kept = (picture for picture in decode(before, 30) if next(keep))
    for old, new in zip(kept, decode(after, 30), strict=True):
        same.append(np.array_equal(old.to_ndarray(), new.to_ndarray()))
    assert same.count(False) <= len(manifest.sources[2].ranges)


def test_real_tables_without_videos_can_be_trimmed(real, tmp_path):
    trim(real / "datasets/v30-teleop-resumed", tmp_path / "out", videos=False)
    assert inspect(Dataset(tmp_path / "out")).frames == 5098 - 335 - 314
    assert check(Dataset(tmp_path / "out")) == []


def shorten_video(root):
    clip = Dataset(root).episodes[0].clips["observation.images.wrist"]
    pictures = list(decode(Clip(clip.path), 30))
    encode(pictures[:-1], Encoding.fresh((96, 64), 30, codec="h264"), clip.path)


def corrupt_video(root):
    path = Dataset(root).episodes[0].clips["observation.images.top"].path
    with av.open(path) as video:
        packet = [each for each in video.demux() if each.is_keyframe][50]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)


def row(number, **values):
    return lambda root: edit_rows(root, lambda rows: rows[number].update(values))


@pytest.mark.parametrize(
    ("spoil", "episode", "what"),
    [
        (lambda root: edit_rows(root, lambda rows: rows.pop(80)), 1, "74 rows, not 75"),
        (row(160, action=[0, 0, np.inf, 0, 0, 0]), 2, f"{ACTION} is not finite at frame 10"),
        (row(76, timestamp=None), 1, "timestamp is missing at frame 1"),
        (row(3, timestamp=0.11), 0, "timestamp of frame 3"),
        (row(80, index=7), 1, "not numbered from 75"),
        (row(80, task_index=4), 1, "task"),
        (lambda root: edit_rows(root, lambda rows: rows.insert(77, rows.pop(76))), 1, "order"),
        (shorten_video, 2, "wrist: the video has 74 pictures for 75 rows"),
        (corrupt_video, 1, "top: the video does not decode"),
        (lambda root: (root / "meta/stats.json").unlink(), None, "stats.json"),
        (lambda root: edit_info(root, lambda info: info.update(total_frames=9)), None, "9 frames"),
    ],
)
def test_check_names_the_episode_at_fault(idle, tmp_path, spoil, episode, what):
    spoil(root := shutil.copytree(idle, tmp_path / "copy"))
    problems = check(Dataset(root))
    assert {problem.episode for problem in problems} == {episode}
    assert what in problems[0].what


def test_check_passes_lerobots_own_and_fails_with_a_cause(idle, tmp_path):
    assert json.loads(robotd(tmp_path, "dataset", "check", idle, "--json"))["ok"]
    os.truncate(Dataset(shutil.copytree(idle, tmp_path / "cut")).table_files[0], 100)
    assert "episode 2: Cannot read" in robotd(tmp_path, "dataset", "check", "cut", fails=True)
    assert "not a LeRobot dataset" in robotd(tmp_path, "dataset", "check", "none", fails=True)


def test_the_encoder_keeps_no_real_time_priority(tmp_path):
    def pictures():
        policies.update(os.sched_getscheduler(int(task)) for task in os.listdir("/proc/self/task"))
        yield av.VideoFrame(96, 64)

    policies = set()
    encode(pictures(), Encoding.fresh((96, 64), 30), tmp_path / "a.mp4")
    assert os.SCHED_FIFO not in policies


def test_a_missing_extra_is_named(idle):
    code = "import sys; sys.modules['pyarrow'] = None; from robotd.cli import main; main()"
    command = [sys.executable, "-c", code, "dataset", "inspect", idle]
    assert "[datasets]" in subprocess.run(command, capture_output=True, text=True).stderr
