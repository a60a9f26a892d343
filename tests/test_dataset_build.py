import json
import os
import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest

from benchmarks import generated
from benchmarks.generated import CALIBRATION, HOME, LOW, Story, numbered_jpegs, rescue, success
from robotd.datasets.build import Options, build
from robotd.datasets.check import check
from robotd.datasets.dataset import Dataset, numbers
from robotd.datasets.trim import trim
from robotd.datasets.units import possible_units
from robotd.errors import RobotdError
from robotd.protocol import JOINTS
from robotd.protocol.lerobot import ACTION, STATE
from robotd.protocol.sessions import PolicyFile, PolicySpec
from tests.conftest import ROBOTD, eventually, robotd
from tests.dataset_kit import (
    assert_own_pictures,
    digests,
    edit_info,
    edit_rows,
    frames_of,
    load,
    record,
)

RUN = "s/run-001.mcap"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    stories = [Story().go("human", frames, LOW) for frames in (9, 12)]
    return record(tmp_path_factory.mktemp("base") / "base", stories)


@pytest.fixture
def base(original, tmp_path):
    rescue(tmp_path / RUN, 1)
    return shutil.copytree(original, tmp_path / "base")


def built(folder, out="out", **options):
    return build([folder / "s"], folder / out, Options(**options))


def test_the_published_round_gives_124_episodes_each_row_with_its_own_pictures(tmp_path):
    base = record(tmp_path / "base", [Story().go("human", 3, LOW)] * 72)
    session = generated.published_round(tmp_path / "sessions/v5", 6, 6)
    before = digests(base, session)
    printed = robotd(tmp_path, "dataset", "build", "v5", "--base", "base", "--out", "v6")
    stored = json.loads((tmp_path / "v6/meta/robotd.json").read_text())
    assert [tuple(row.values()) for row in stored["table"]] == [
        ("base", None, 72, 216),
        ("rescue", 43, 43, 258),
        ("success", 5, 9, 54),
    ]
    assert ["rescue failed" in line for line in stored["left_out"]] == [True, True]
    assert printed == (tmp_path / "v6/meta/robotd.txt").read_text()
    assert "episode 72: rescue, sessions/v5/run-001.mcap, frames 6-11" in printed
    assert load(tmp_path / "v6").num_episodes == 124
    assert_own_pictures(tmp_path / "v6")
    assert digests(base, session) == before
    assert set(digests(base / "videos").values()) < set(digests(tmp_path / "v6/videos").values())


@pytest.mark.parametrize("by", ["expert", "human"])
def test_of_a_rescue_only_the_last_try_is_kept(tmp_path, by):
    story = Story().go("policy", 10, LOW).note("try", number=1).go("expert", 10, HOME)
    story.note("try", number=2).stay(by, 35).go(by, 5, LOW).stay("system", 4)
    story.write(tmp_path / RUN, 1, outcome="timeout", finished_by=by)
    manifest = built(tmp_path)
    assert frames_of(tmp_path / "out") == [list(range(20, 60))]
    assert manifest.table[0].type == {"expert": "rescue", "human": "correction"}[by]
    row = load(tmp_path / "out")[0]
    assert (row["driver"], bool(row["intervention"])) == (by, True)


def test_a_success_loses_its_waits_still_runs_and_early_hover(tmp_path):
    above = generated.GEOMETRY.reach(np.array([0.22, 0.0, 0.05]), np.pi / 2, HOME)
    story = Story().go("policy", 10, above).stay("policy", 29).go("policy", 4)  # a short pause
    story.stay("policy", 15).stay("policy", 40, "waiting").stay("policy", 15)  # 43 to 112
    story.go("policy", 4).go("policy", 1, LOW).go("policy", 90)  # hovers from 117 to 207
    story.go("policy", 4, gripper=12).go("policy", 10, HOME, flags=["holding"]).stay("system", 5)
    story.write(tmp_path / RUN, 1, outcome="success", finished_by="policy", score=0.9)
    manifest = built(tmp_path)
    assert frames_of(tmp_path / "out") == [[*range(43), *range(113, 117), *range(178, 222)]] * 3
    assert manifest.frames_left_out == {
        "housekeeping": 5,
        "waiting for inference": 40,
        "in still runs": 30,
        "hovering before the last second": 61,
    }
    assert_own_pictures(tmp_path / "out")


@pytest.mark.parametrize(("grade", "copies"), [("v2", [1, 2, 2, 3, 3]), ("v1", [2, 2, 2, 3, 3])])
def test_successes_are_copied_by_grade(tmp_path, grade, copies):
    for tag, score in enumerate([0.23, 0.25, 0.58, 0.75, 0.9], 1):
        success(tmp_path / f"s/run-00{tag}.mcap", tag, score, seconds=20.0 - tag)
    paths = [source.path for source in built(tmp_path, grade=grade, codec="h264").sources]
    assert [paths.count(path) for path in sorted(set(paths))] == copies


def test_a_whole_export_keeps_failures_and_says_who_drove(tmp_path):
    story = Story().go("policy", 3, LOW).stay("policy", 2, "waiting").go("expert", 3, HOME)
    story.stay("system", 2).write(tmp_path / RUN, 1, outcome="stall", finished_by=None, tries=1)
    with pytest.raises(RobotdError, match="the rescue failed"):
        built(tmp_path)
    built(tmp_path, whole=True)
    rows = Dataset(tmp_path / "out").rows()[0]
    assert rows["driver"].to_pylist() == ["policy"] * 3 + ["expert"] * 3
    assert rows["intervention"].to_pylist() == [False] * 3 + [True] * 3
    assert frames_of(tmp_path / "out") == [[0, 1, 2, 5, 6, 7]]


def test_unusable_runs_are_named_and_the_rest_is_built(tmp_path):
    good, session = numbered_jpegs(), tmp_path / "s"
    rescue(session / "run-009.mcap", 9)
    Story().go("policy", 5).write(session / "run-001.mcap", 1, outcome="fault", finished_by=None)
    rescue(
        session / "run-002.mcap",
        2,
        jpegs=lambda n: good(n) | ({"top": b"x"} if 2008 <= n <= 2010 else {}),
    )
    (session / "run-003.mcap").write_bytes((session / "run-009.mcap").read_bytes()[:5000])
    (session / "run-004.mcap.part").touch()
    data = bytearray((session / "run-009.mcap").read_bytes())
    data[len(data) * 2 // 3] ^= 1
    (session / "run-005.mcap").write_bytes(data)
    manifest = build([session, session], tmp_path / "out", Options())
    causes = ["fault", "frame 10 has no usable picture", "not a whole", "not finished", "CRC"]
    assert all(cause in line for cause, line in zip(causes, manifest.left_out, strict=True))
    assert len(manifest.sources) == 1
    assert len(list((tmp_path / "out").rglob("*.mp4"))) == 2


def test_base_rows_are_unchanged_and_statistics_cover_everything(base, tmp_path):
    built(tmp_path, base=base)
    before, after = Dataset(base).rows(), Dataset(tmp_path / "out").rows()
    for episode, rows in before.items():
        assert after[episode].select(rows.column_names).to_pylist() == rows.to_pylist()
        assert not any(after[episode]["intervention"].to_pylist())
    dataset = load(tmp_path / "out")
    stats, rows = dataset.meta.stats, [dataset[index] for index in range(len(dataset))]
    actions = np.array([row[ACTION] for row in rows], float)
    assert stats[ACTION]["std"] == pytest.approx(actions.std(axis=0))
    assert stats[ACTION]["q90"] == pytest.approx(np.quantile(actions, 0.9, axis=0))
    pixels = np.array([row["observation.images.top"] for row in rows]) / 255
    for name, of in (("mean", np.mean), ("std", np.std)):
        expected = of(pixels, axis=(0, 2, 3)).reshape(3, 1, 1)
        assert stats["observation.images.top"][name] == pytest.approx(expected, abs=0.06)
    for key, theirs in load(base).meta.stats.items():
        assert {name: each.shape for name, each in stats[key].items()} == {
            name: each.shape for name, each in theirs.items()
        }


def test_the_next_round_builds_on_this_one_without_repeating_its_runs(base, tmp_path):
    built(tmp_path, base=base)
    success(tmp_path / "s/run-002.mcap", 2, 0.5)
    manifest = built(tmp_path, "next", base=tmp_path / "out")
    assert [(row.type, row.episodes) for row in manifest.table] == [("base", 3), ("success", 2)]
    assert "already in the base" in manifest.left_out[0]
    assert Dataset(tmp_path / "next").rows()[2]["driver"][0].as_py() == "expert"


def test_lerobots_editing_tools_take_the_result(base, tmp_path):
    from lerobot.datasets.dataset_tools import delete_episodes, merge_datasets

    success(tmp_path / "s/run-002.mcap", 2, 0.9)
    built(tmp_path, base=base)
    trim(tmp_path / "out", tmp_path / "trimmed")
    parts = [load(tmp_path / name) for name in ("trimmed", "out")]
    delete_episodes(parts[1], [0, 4], tmp_path / "fewer")
    merge_datasets(parts, "local/both", tmp_path / "both")
    for name in ("fewer", "both"):
        assert_own_pictures(tmp_path / name)
        assert check(Dataset(tmp_path / name)) == []


def test_rate_camera_names_joint_order_and_units_follow_the_base(tmp_path):
    order = [1, 0, 2, 3, 4, 5]
    story = Story().go("human", 4, np.array([0, 0, 100, 0, 0, 0]))  # only the range stops there
    names = [JOINTS[joint] for joint in order]
    base = record(tmp_path / "base", [story], ["side"], fps=15, names=names)
    run = Story().go("expert", 8, LOW)
    run.write(tmp_path / RUN, 1, outcome="stall", finished_by="expert")
    manifest = built(tmp_path, base=base, cameras={"side": "wrist"})
    rows = Dataset(tmp_path / "out").rows()[1]
    expected = CALIBRATION.to_units(np.array(run.poses[::2]), "range")[:, order]
    assert numbers(rows, ACTION) == pytest.approx(expected, abs=1e-4)
    picture = load(tmp_path / "out")[5]["observation.images.side"].permute(1, 2, 0).numpy()
    code, colour = generated.shown(picture)
    assert (code, colour) == (1002, pytest.approx(generated.COLOURS["wrist"], abs=7))
    assert "Camera top is not in the dataset, so it was left out." in manifest.notes


def test_without_a_base_the_policy_gives_units_task_and_model(tmp_path):
    file = PolicyFile(checkpoint="x", task="lift it", units="range")
    rescue(tmp_path / RUN, 1, policy=PolicySpec(name="p", file=file))
    manifest = built(tmp_path)
    assert (manifest.units, load(tmp_path / "out")[0]["task"]) == ("range", "lift it")
    assert "--policy.type=act" in manifest.train_command


@pytest.mark.parametrize("units", ["degrees", "range"])
def test_servo_steps_give_the_units_of_another_arm_away(units):
    other = generated.World(generated.Variation.draw(5)).calibration
    ticks = np.random.default_rng(0).integers(1900, 2300, (50, 6))
    states = other.to_units(np.array([other.from_ticks(list(row)) for row in ticks]), units)
    states = states.astype(np.float32).astype(float)
    assert possible_units(states, states, CALIBRATION) == [units]
    assert len(possible_units(states.round(1), states, CALIBRATION)) == 2


def test_real_datasets_show_their_units(real):
    for path in (real / "datasets").glob("*-teleop-*"):
        rows = Dataset(path).rows(STATE, ACTION).values()
        joints = (np.concatenate([numbers(each, key) for each in rows]) for key in (STATE, ACTION))
        assert possible_units(*joints, CALIBRATION) == ["range"] * path.name.startswith("v30")


def joints(change):
    def convert(rows):
        for row in rows:
            row |= {key: change(np.array(row[key])).tolist() for key in (STATE, ACTION)}

    return lambda base: edit_rows(base, convert)


def feature(key, **values):
    return lambda base: edit_info(base, lambda info: info["features"][key].update(values))


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (joints(np.radians), {}, "neither LeRobot's degrees nor its range"),
        (joints(lambda pose: pose + np.eye(6)[4] * 60), {"units": "range"}, "not in range"),
        (feature("observation.images.top", shape=[48, 64, 3]), {}, "64x48 in the dataset and 96x"),
        (feature(STATE, names=["main_pan"] * 6), {}, "early 2025"),
        (lambda base: shutil.rmtree(base / "videos"), {}, r"episode 0: .*mp4 is missing"),
        (lambda base: os.truncate(next(base.rglob("*.mp4")), 900), {}, "episode 0: .*the video"),
        (None, {"cameras": {"top": "above"}}, "has a camera top, and .* has top, wrist"),
        (None, {"cameras": {"tpo": "top"}}, "fits no camera"),
        (None, {"codec": "av1"}, "keeps its codec"),
        (None, {"out": "base/new"}, "only read"),
        (None, {"out": "."}, "already exists"),
    ],
)
def test_what_cannot_be_merged_is_refused_and_leaves_nothing(base, tmp_path, spoil, options, cause):
    if spoil:
        spoil(base)
    with pytest.raises(RobotdError, match=cause):
        built(tmp_path, base=base, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["base", "s"]


def test_a_rate_that_does_not_divide_ours_is_refused(tmp_path):
    rescue(tmp_path / RUN, 1)
    with pytest.raises(RobotdError, match="25 frames a second"):
        built(tmp_path, base=record(tmp_path / "base", [Story().go("human", 3)], fps=25))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_dataset_and_no_worker(tmp_path, ending):
    rescue(tmp_path / RUN, 1, frames=300)
    for number in range(2, 40):
        os.link(tmp_path / RUN, tmp_path / f"s/run-{number:03d}.mcap")
    command = [*ROBOTD, "dataset", "build", "s", "--out", "out"]
    process = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE)
    eventually(lambda: any(tmp_path.rglob("*.mp4")))
    with pytest.raises(RobotdError, match="Another robotd is writing"):
        built(tmp_path)
    workers = process.children(recursive=True)
    process.send_signal(ending)
    assert b"Traceback" not in process.communicate()[1]  # which waits for all that share the pipe
    assert process.returncode
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
    assert not (tmp_path / "out").exists()
    assert (tmp_path / ".out.partial").exists() == (ending == signal.SIGKILL)
    rescue(tmp_path / "short/run-001.mcap", 1)
    build([tmp_path / "short"], tmp_path / "out", Options())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "s", "short"]
    assert len(list(tmp_path.rglob("*.mp4"))) == 2


def test_pictures_are_scaled_down_on_request_and_then_in_every_later_round(tmp_path):
    large = numbered_jpegs(size=(288, 192))
    rescue(tmp_path / RUN, 1, jpegs=large)
    built(tmp_path, "first", width=96)
    rescue(tmp_path / "s/run-002.mcap", 2, jpegs=large)
    assert len(built(tmp_path, base=tmp_path / "first").sources) == 2
    assert {each.size for each in Dataset(tmp_path / "out").info.videos.values()} == {(96, 64)}
    assert_own_pictures(tmp_path / "out")


def test_runs_are_scaled_to_a_recorded_base_only_on_request_and_never_stretched(base, tmp_path):
    rescue(tmp_path / RUN, 1, jpegs=numbered_jpegs(size=(192, 128)))
    with pytest.raises(RobotdError, match="add --width 96"):
        built(tmp_path, base=base)
    with pytest.raises(RobotdError, match="keeps its size"):
        built(tmp_path, base=base, width=64)
    assert built(tmp_path, base=base, width=96).scaled
    rescue(tmp_path / RUN, 1, jpegs=numbered_jpegs(size=(192, 96)))
    with pytest.raises(RobotdError, match=r"Record at the dataset's size\.$"):
        built(tmp_path, "other", base=base, width=96)


def test_one_damaged_picture_does_not_cost_the_run(tmp_path):
    good = numbered_jpegs()
    rescue(tmp_path / RUN, 1, jpegs=lambda n: good(n) | ({"top": b"x"} if n == 1010 else {}))
    manifest = built(tmp_path)
    assert (manifest.left_out, manifest.sources[0].frames) == ([], 12)
    assert "1 damaged_picture" in manifest.notes[-1]
