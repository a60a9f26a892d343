import numpy as np
import pytest

from robotd.arm.grip import GripSense
from robotd.control.judge import Judge
from robotd.control.run import Run
from robotd.control.sidecar import Sidecar
from robotd.control.watcher import Watcher
from robotd.protocol.sessions import PolicySpec, SessionSpec, score
from tests.conftest import GEOMETRY, RAISED, senses


def play(*legs, blocked_at=0.0, timeout_s=30):
    """Judge a policy that moves through (seconds, height, gripper) legs. None is a wait."""
    spec = SessionSpec(name="s", policies=[PolicySpec(name="p")], runs=1, timeout_s=timeout_s)
    run = Run(1, spec.policies[0], spec, Judge(GEOMETRY, None), Sidecar(Watcher().observe, 1))
    grip, at, tick = GripSense(GEOMETRY.gripper_closed), np.array([0.15, 30.0]), 0
    for seconds, *end in legs:
        waiting = end == [None]
        for height_m, gripper in np.linspace(at, at := at if waiting else end, round(seconds * 30)):
            action = GEOMETRY.reach(np.array([0.2, 0, height_m + 0.0035]), np.pi / 2, RAISED)
            action[5] = gripper
            state = np.append(action[:5], max(gripper, blocked_at, 1.5))
            now = senses(tick := tick + 1, action, state, grip.update(state, action))
            if run.judge_policy(now, waiting):
                return run.result(None, twin=False)
    return None


REACH = (1, 0.035, 30), (0.1, 0.005, 30)
CLOSE_AND_LIFT = (0.5, 0.005, 10), (0.5, 0.005, 10), (1, 0.08, 10)


def test_a_tube_held_up_and_still_is_a_success_with_its_hover_and_score():
    result = play(*REACH, (2, 0.005, 30), *CLOSE_AND_LIFT, (9, 0.08, 10), blocked_at=14)
    assert (result.outcome, result.finished_by) == ("success", "policy")
    assert result.hover_s == pytest.approx(2.1, abs=0.1)
    assert result.seconds == pytest.approx(5.8, abs=0.1)
    assert result.score == pytest.approx(1 - 0.058 - 0.105, abs=0.01)


def test_jaws_that_come_up_without_it_are_an_empty_grip():
    result = play(*REACH, *CLOSE_AND_LIFT, (9, 0.08, 10))
    assert (result.outcome, result.finished_by, result.score) == ("empty_grip", None, None)


def test_jaws_pressed_against_each_other_hold_nothing():
    assert play(*REACH, (1, 0.005, 0), (1, 0.08, 0), (9, 0.08, 0)).outcome == "empty_grip"


def test_a_tube_lifted_too_little_or_too_briefly_is_no_success():
    close = CLOSE_AND_LIFT[:2]
    assert play(*REACH, *close, (1, 0.045, 10), (9, 0.045, 10), blocked_at=14).outcome == "stall"
    brief = (0.5, 0.07, 10), (0.5, 0.01, 10), (9, 0.01, 10)
    assert play(*REACH, *close, *brief, blocked_at=14).outcome == "stall"


def test_a_policy_that_closes_its_jaws_in_the_air_has_not_missed():
    assert play((1, 0.1, 30), (1, 0.1, 0), (1, 0.18, 0), (9, 0.18, 0)).outcome == "stall"


def test_narrowing_the_jaws_is_not_closing_them():
    shaped = (0.5, 0.15, 50), (0.5, 0.1, 24), (1, 0.035, 24), (0.1, 0.005, 24)
    assert play(*shaped, (9, 0.005, 24)).hover_s == pytest.approx(4.1, abs=0.2)
    backing_off = (1, 0.005, 50), (0.3, 0.005, 43), (1, 0.09, 43), (9, 0.09, 43)
    assert play(*REACH, *backing_off).outcome == "stall"


def test_stiff_jaws_that_stop_short_both_ways_hold_nothing():
    grip, held = GripSense(1.5), []
    for command, position in [(30, 28.8)] * 20 + [(15, 16.2)] * 20 + [(12, 16.2)] * 20:
        held.append(grip.update(np.full(6, position), np.full(6, command)))
    assert (any(held[:40]), held[-1]) == (False, True)


def test_waiting_for_inference_counts_toward_no_timer():
    result = play(*REACH, (2, 0.005, 30), (60, None), (9, 0.005, 30))
    assert result.outcome == "stall"
    assert result.seconds == pytest.approx(5.1, abs=0.2)
    assert result.waited_s == pytest.approx(60, abs=0.1)
    assert result.hover_s == pytest.approx(4.1, abs=0.2)


def test_a_policy_that_keeps_moving_times_out():
    result = play(*[(1, 0.07, 30), (1, 0.15, 30)] * 9, timeout_s=10)
    assert (result.outcome, result.seconds) == ("timeout", 10)


def test_the_score_has_a_floor():
    assert score(30, 20) == 0
