from collections import Counter

import numpy as np
import pytest

from benchmarks.watcher import replay, stalled_frames
from robotd.control.sidecar import ThreadSidecar
from robotd.control.watcher import Sample, Watcher
from robotd.protocol.settings import WatcherSettings
from tests.conftest import RAISED, eventually

FRAMES = np.arange(300)[:, None]
JITTERS = {
    "frozen": np.zeros((300, 6)),
    "noise": np.random.default_rng(0).normal(0, 1, (300, 6)),
    "alternating beyond the band": np.where(FRAMES % 2, 2.5, -2.5) * np.ones(6),
    "spikes": np.where(FRAMES % 17 == 5, 9.0, 0.0) * np.ones(6),
}


@pytest.mark.parametrize("jitter", JITTERS)
@pytest.mark.parametrize("moving", [0, 50])
def test_it_fires_four_seconds_after_the_last_movement(jitter, moving):
    approach = RAISED - 5.0 * np.arange(moving, 0, -1)[:, None]
    fired = stalled_frames(np.vstack([approach, RAISED + JITTERS[jitter]]))[0]
    assert 120 <= fired - moving <= 126


@pytest.mark.parametrize("joint", range(6))
def test_slow_drift_of_one_joint_is_movement(joint):
    assert stalled_frames(RAISED + FRAMES * 0.03 * np.eye(6)[joint]) == []


def test_a_slow_sway_wider_than_the_band_is_movement():
    assert stalled_frames(RAISED + 2.5 * np.sin(FRAMES / 10) * np.eye(6)[0]) == []


def test_in_its_thread_it_starts_afresh_at_each_handover():
    thread, news = ThreadSidecar(Watcher().observe, backlog=200), []
    for i in range(200):
        thread.submit(Sample(1 + i // 100, i / 30, RAISED, WatcherSettings()))
    eventually(lambda: news.extend(thread.results()) or len(news) == 200)
    assert 3 < max(each.still_s for each in news) < 4


def test_on_real_recordings_it_fires_only_where_the_arm_stood_still(real):
    datasets = [path for path in (real / "datasets").iterdir() if (path / "data").exists()]
    fired = [(path.name, firing) for path in datasets for firing in replay(path)]
    assert Counter((name, firing.place) for name, firing in fired) == {
        ("v30-teleop-long-tails", "end"): 11,
        ("v30-teleop-resumed", "start"): 1,
        ("v21-teleop-video", "end"): 1,
        # The operator pauses there for over 4 s with every joint inside the band.
        ("v21-teleop-video", "mid-task"): 1,
    }
    assert all(firing.band < 3 for _, firing in fired if firing.place == "mid-task")
