"""Whole runs in lockstep, checked against the twin's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rescue import Bench, trial
from robotd.inference import practice
from robotd.protocol.sessions import PolicySpec
from robotd.protocol.settings import Settings
from robotd.rescue import grasp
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
    row = trial(1)
    assert (row["outcome"], row["lifted"], row["tries"], row["agrees"]) == (outcome, True, 1, True)
    assert row["handover_step"] < 0.1
    assert row["pause_frames"] == 0
    assert row["aim_error"] < 0.04
    assert row["laid_mm"] < 12


def test_a_success_needs_no_expert_and_the_tube_is_laid_out_again(habit):
    habit("succeed")
    row = trial(2)
    assert (row["outcome"], row["rescue"], row["agrees"]) == ("success", False, True)
    assert row["laid_mm"] < 12


def test_the_aim_moves_the_grasp(habit):
    habit("freeze_above")
    assert trial(2, Settings().changed({"grip.aim": -0.05}))["aim_error"] < 0.04


def until_rescue(stack, habit):
    habit("freeze_behind")
    bench = Bench(2, stack)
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


@pytest.mark.parametrize("jitter_deg", [0, 2])
def test_a_frozen_or_jittering_policy_is_handed_over_after_four_seconds(
    stack, monkeypatch, jitter_deg
):
    bench, rng = Bench(2, stack), np.random.default_rng(0)

    def hover(*_):
        return bench.station.rig.home + rng.normal(0, jitter_deg, (50, 6))

    monkeypatch.setattr(practice.Practice, "predict", hover)
    session = bench.start()
    bench.until(lambda: session.results)
    assert session.results[0].outcome == "stall"
    assert 4.0 <= session.results[0].seconds <= 4.2


def test_a_jaw_that_comes_down_on_the_tube_backs_off_and_the_expert_tries_again(stack):
    bench = Bench(1, stack)
    session = bench.start(policies=[PolicySpec(name="expert", expert=True)])
    with pytest.MonkeyPatch.context() as astray:  # as if the tube had been seen 18 mm off
        astray.setattr(grasp, "FIXED_JAW_CLEARANCE_M", -0.011)
        astray.setattr(grasp, "FIXED_JAW_GAP_M", -0.016)
        bench.until(lambda: bench.supervisor.phase == "rescue")
        bench.tick()
    height_m, pressing = bench.controller.arm.geometry.height_m, 0
    while not session.results:
        frame = bench.tick()
        pressing += height_m(np.array(frame.action)) < 0 and height_m(np.array(frame.state)) > 0.008
    assert (session.results[0].finished_by, session.results[0].tries) == ("expert", 2)
    assert 0 < pressing < 20  # a joint that pushes for 30 ticks is blocked
