"""Whole runs in lockstep, checked against the twin's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rescue import Bench, trial
from robotd.inference import practice
from robotd.protocol.settings import Settings
from robotd.vision.tube import TubePose


@pytest.fixture
def habit(monkeypatch):
    return lambda name: monkeypatch.setattr(practice, "HABITS", {name: 1.0})


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("freeze_above", "stall"),
        ("freeze_behind", "stall"),
        ("nudge", "stall"),
        ("close_on_air", "empty_grip"),
        ("hold_loosely", "empty_grip"),
        ("wander", "timeout"),
    ],
)
def test_each_kind_of_failure_is_rescued_in_one_motion(habit, name, outcome):
    habit(name)
    row = trial(3)
    assert (row["outcome"], row["lifted"], row["tries"], row["agrees"]) == (outcome, True, 1, True)
    assert row["handover_step"] < 0.1
    assert row["pause_frames"] == 0
    assert row["aim_error"] < 0.04
    assert row["laid_mm"] < 12


def test_a_success_needs_no_expert_and_the_tube_is_laid_out_again(habit):
    habit("succeed")
    row = trial(4)
    assert (row["outcome"], row["rescue"], row["agrees"]) == ("success", False, True)
    assert row["laid_mm"] < 12


def test_the_aim_moves_the_grasp(habit):
    habit("freeze_above")
    assert trial(5, Settings().changed({"grip.aim": -0.05}))["aim_error"] < 0.04


def until_rescue(stack, habit):
    habit("freeze_behind")
    bench = Bench(6, stack)
    session = bench.start(runs=2)
    bench.until(lambda: bench.supervisor.phase == "rescue")
    return bench, session


def test_the_squeeze_is_four_units_past_contact(stack, habit):
    bench, session = until_rescue(stack, habit)
    bench.until(lambda: session.results)
    contact = bench.events("contact")[0].data["gripper"]
    assert bench.log.frames[-1].action[5] == pytest.approx(contact - 4, abs=0.001)


def test_after_a_miss_it_looks_again_and_logs_the_second_try(stack, habit):
    bench, session = until_rescue(stack, habit)
    tube = bench.world.tube_pose()
    bench.world.place_tube(replace(tube, y_m=tube.y_m - np.sign(tube.y_m) * 0.12))
    bench.until(lambda: session.results)
    assert [event.data["number"] for event in bench.events("try")] == [1, 2]
    result = session.results[0]
    assert (result.outcome, result.finished_by, result.tries) == ("stall", "expert", 2)
    assert bench.world.tube_height_m() > 0.05


def test_without_a_tube_it_gives_up_and_waits_for_the_operator(stack, habit):
    bench, session = until_rescue(stack, habit)
    bench.world.place_tube(TubePose(0.9, 0.9, 0))
    bench.until(lambda: bench.supervisor.phase == "operator")
    assert (session.results[0].outcome, session.results[0].finished_by) == ("stall", None)
    bench.world.put_tube_back()
    assert len({tuple(bench.tick().action) for _ in range(60)}) == 1  # a hand may be in there
    bench.supervisor.fire("resume")
    bench.until(lambda: bench.supervisor.phase == "policy")


def test_the_stall_is_called_after_four_seconds_of_real_stillness(stack, habit):
    bench, _ = until_rescue(stack, habit)
    assert 4.0 <= bench.log.frames[-2].still_s + 1 / 30 + 1e-3 <= 4.2
    tool = np.array([truth.tool for truth in bench.truth])
    assert np.ptp(tool[-120:], axis=0).max() < 0.015 < np.ptp(tool[-160:], axis=0).max()
