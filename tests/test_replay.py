import json

import av
import numpy as np
import pytest

from benchmarks.generated import HOME, LOW, Story
from robotd.datasets.curation import hovering
from robotd.errors import RobotdError
from robotd.protocol.settings import Settings
from robotd.recording.folders import find_run
from robotd.recording.playback import Recording
from robotd.replay.overlay import ALARM, DRIVERS, HELD, PANEL
from robotd.replay.rejudge import rejudge
from tests.conftest import robotd


def stalling(path, before=lambda story: story):
    story = before(Story()).go("policy", 15, LOW).go("policy", 30).stay("policy", 60, "waiting")
    story.go("policy", 45).go("expert", 6, HOME, flags=["holding"])
    return Recording.read(story.write(path, 1, outcome="stall", finished_by="expert"))


def test_a_twin_session_replays_to_its_own_verdicts_and_builds(tmp_path):
    robotd(tmp_path, "demo", "--fast", "--runs=2", "--session=s")
    for path in sorted(tmp_path.glob("sessions/s/*.mcap")):
        run = Recording.read(path)
        replayed, timers = rejudge(run, {}, None)
        assert replayed.replayed == replayed.recorded
        recorded = [frame.still_s for frame in run.frames[: len(timers)]]
        assert [timer.still_s for timer in timers] == pytest.approx(recorded, abs=0.04)
        assert hovering(run).sum() / 30 == pytest.approx(run.result.hover_s, abs=0.04)
    runs = json.loads(robotd(tmp_path, "report", "s", "--json"))["runs"]
    made = json.loads(
        robotd(tmp_path, "dataset", "build", "s", "--out=d", "--codec=h264", "--json")
    )
    assert sum(row["runs"] for row in made["table"]) == sum(bool(r["finished_by"]) for r in runs)


def test_other_settings_give_other_verdicts_and_waits_count_for_nothing(tmp_path):
    run = stalling(tmp_path / "run-001.mcap")
    assert rejudge(run, {}, None)[0].replayed.outcome is None
    sooner, _ = rejudge(run, {"watcher.stall_after_s": "2"}, None)
    assert sooner.replayed.outcome == "stall"
    assert sooner.replayed.seconds == pytest.approx(2.5, abs=0.15)
    assert sooner.frame == pytest.approx(135, abs=5)
    assert rejudge(run, {}, 1.0)[0].replayed.outcome == "timeout"


def test_settings_changed_during_the_run_are_followed(tmp_path):
    changed = Settings().changed({"watcher.stall_after_s": 2}).model_dump()
    run = stalling(
        tmp_path / "run-001.mcap", lambda s: s.go("policy", 2).note("settings", **changed)
    )
    assert rejudge(run, {}, None)[0].replayed.outcome == "stall"
    assert rejudge(run, {"watcher.stall_after_s": 4}, None)[0].replayed.outcome is None


def test_the_video_shows_driver_timer_and_grip_in_every_frame(tmp_path):
    run = stalling(tmp_path / "sessions/s/run-001.mcap")
    found = json.loads(robotd(tmp_path, "replay", "s/1", "watcher.stall_after_s=2", "--json"))
    with av.open(tmp_path / found["video"]) as video:
        panels = (picture.to_ndarray(format="bgr24")[-PANEL:] for picture in video.decode())
        driver, timer, grip = np.array([panel[50, [210, 572, 630]] for panel in panels]).swapaxes(
            0, 1
        )
    assert np.abs(driver - [DRIVERS[frame.driver] for frame in run.frames]).max() < 20
    alarmed = np.flatnonzero(np.abs(timer - ALARM).max(axis=1) < 25)
    assert alarmed.tolist() == list(range(found["frame"], 151))
    assert np.flatnonzero(np.abs(grip - HELD).max(axis=1) < 25).tolist() == list(range(150, 156))


def test_bad_input_is_named(tmp_path):
    run = stalling(tmp_path / "s/run-001.mcap")
    for changes, timeout_s, cause in (
        ({"grip.aim": "0.1"}, None, "a replay cannot"),
        ({"watcher.bnad": "1"}, None, "is not a setting"),
        ({"watcher.band": "99"}, None, "most allowed is 20"),
        ({}, 0.0, "least allowed is 1"),
    ):
        with pytest.raises(RobotdError, match=cause):
            rejudge(run, changes, timeout_s)
    for given, cause in (("s", "SESSION/NUMBER"), ("s/2", "no run 2"), ("t/1", "no session t")):
        with pytest.raises(RobotdError, match=cause):
            find_run(tmp_path, given)
