"""Matched poses, early stopping, marks, grades and live tuning, in lockstep."""

import numpy as np
import pytest

from benchmarks.rescue import Bench
from robotd.cli.plan import plan_session, sweep_arms
from robotd.control import operator
from robotd.control.session import Session
from robotd.control.squeeze import LEAST_GRIP
from robotd.datasets.curation import episode_type
from robotd.errors import RobotdError
from robotd.protocol.sessions import Mark, PolicySpec, Progress, RunResult, SessionSpec
from robotd.stats.sequential import bar
from robotd.workspace.config import Workspace
from tests.conftest import RAISED
from tests.test_supervisor import outcomes, wait

EXPERT = [PolicySpec(name="expert", expert=True)]


def running(stack, phase="policy", **options):
    bench = Bench(1, stack)
    bench.session = bench.start(**options)
    bench.until(lambda: bench.supervisor.phase == phase)
    return bench


def mark(bench, verdict, run=None):
    return operator.mark(bench.supervisor, run, Mark(verdict=verdict))


def change(bench, **values):
    values = {f"grip.{key}": value for key, value in values.items()}
    bench.controller.settings = bench.controller.settings.changed(values)


def played(session, winner):
    name, round_ = session.next_policy().name, session.tally.round + 1
    fields = {"scripted": True, "twin": True, "seconds": 1, "hover_s": 0, "waited_s": 0}
    outcome = "success" if name == winner else "stall"
    session.add(
        RunResult(
            run=session.next_run, policy=name, outcome=outcome, round=round_, finished_by=None,
            score=None, **fields,
        )
    )  # fmt: skip


def paired(**options):
    policies = [PolicySpec(name=name) for name in "ab"]
    return Session(SessionSpec(name="s", policies=policies, **options), RAISED, Progress())


def test_a_clear_difference_ends_a_session_early_on_a_whole_round():
    for winner, runs in (("a", 14), ("neither", 100)):
        session = paired(runs=50, stop_at=bar(50))
        while not session.complete:
            played(session, winner)
        assert (len(session.results), session.tally.decided) == (runs, winner == "a")


def test_a_blind_session_names_no_policy_until_its_end():
    played(session := paired(runs=1, blind=True), "a")
    assert session.status(None, 0).results[0].policy == "hidden"
    session.active = False
    assert session.status(None, 0).results[0].policy in "ab"


def test_a_voided_run_is_repeated_in_its_own_round():
    session = paired(runs=3)
    for _ in range(5):
        played(session, "a")
    session.correct(2, Mark(verdict="void"))
    assert (session.tally.round, session.next_policy().name) == (0, session.results[1].policy)


def test_a_mark_does_not_undo_a_cancel():
    session = paired(runs=1)
    played(session, "a"), played(session, "a")
    session.fail("Cancelled.")
    session.correct(1, Mark(verdict="void"))
    assert session.complete


def test_the_order_of_a_blind_session_cannot_be_learnt_unless_it_is_seeded(tmp_path):
    def order_seed(**options):
        both = paired(runs=1).spec.policies
        return plan_session(Workspace(tmp_path), "s", both, options, True).spec.order_seed

    assert order_seed() != order_seed()
    assert order_seed(seed=3) is None


def test_a_sweep_meets_the_same_pose_with_each_value_even_after_a_run_that_lifted_nothing(stack):
    bench = running(stack, "rescue", policies=sweep_arms({"grip.squeeze": "3,8"}))
    first = bench.world.tube_pose()
    bench.world.put_tube_back()
    mark(bench, "void")
    bench.until(lambda: not bench.session.active)
    assert outcomes(bench) == ["aborted", "success", "success"]
    for result in bench.session.results[1:]:
        assert result.tube[:2] == pytest.approx((first.x_m, first.y_m), abs=0.02)
        assert episode_type(result) == "demonstration"
    contacts = [event.data["gripper"] for event in bench.events("contact")[-2:]]
    goals = [bench.log.frames[event.seq - 1].action[5] for event in bench.events("result")[1:]]
    squeezes = [int(result.policy[-1]) for result in bench.session.results[1:]]
    assert np.subtract(contacts, goals) == pytest.approx(squeezes, abs=0.01)
    assert {f.driver for f in bench.log.frames if f.phase == "arranging"} == {"system"}


def test_a_new_squeeze_acts_on_the_grip_in_the_lift_the_reset_and_a_stop(stack):
    bench = running(stack, "rescue", policies=EXPERT)
    bench.until(lambda: bench.world.tube_height_m() > 0.02)
    contact = bench.events("contact")[0].data["gripper"]
    for phase, squeeze in (("rescue", 6), ("reset", 8), ("stopped", 3)):
        if phase == "stopped":
            bench.supervisor.fire("stop")
        bench.until(lambda phase=phase: bench.supervisor.phase == phase)
        change(bench, squeeze=squeeze)
        frames = wait(bench, 0.5)
        goals, loosest = [frame.action[5] for frame in frames], frames[-1].state[5] - LEAST_GRIP
        assert goals[-1] == pytest.approx(min(contact - squeeze, loosest), abs=0.1)
        assert np.abs(np.diff(goals)).max() <= 1.001
    assert bench.world.tube_height_m() > 0.02


def test_a_failure_that_the_operator_calls_goes_to_the_expert_with_the_new_aim(stack):
    wait(bench := running(stack), 1)
    change(bench, aim=-0.1)
    mark(bench, "failure")
    bench.until(lambda: bench.session.results)
    result, at = bench.session.results[0], bench.truth[bench.events("contact")[0].seq]
    assert (result.outcome, result.finished_by, result.original) == ("failure", "expert", None)
    along = (at.tool[:2] - at.tube.point(0)) @ at.tube.axis / bench.world.variation.tube_length_m
    assert along == pytest.approx(-0.1, abs=0.06)


def test_in_another_task_only_the_operators_grade_counts(stack):
    stages = ["reach", "on the ball"]
    bench = running(
        stack, "grading", runs=2, stages=stages, rescue=False, timeout_s=1, attended=True
    )
    held = bench.log.frames[-1].action
    assert wait(bench, 1)[-1].action == held
    bench.supervisor.fire("stop")
    bench.supervisor.fire("resume")
    for verdict in ("1", "On the ball"):
        bench.until(lambda: bench.supervisor.phase == "grading")
        mark(bench, verdict)
    bench.until(lambda: not bench.session.active)
    assert outcomes(bench) == ["aborted", "timeout", "success"]
    assert bench.session.results[1].stages == {"reach": True, "on the ball": False}
    assert bench.session.results[2].original.outcome == "timeout"
    assert "expert" not in {frame.driver for frame in bench.log.frames}


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"grip.squeeze": "4,40"}, "most allowed is 15"),
        ({"grip.squeeze": "4,4.0"}, "given twice"),
        ({"grip.sqeeze": "4"}, "not a setting"),
        ({"watcher.band": "2,3"}, "does nothing"),
        ({"grip.squeeze": "1,2,3,4,5", "grip.aim": "0,0.1,0.2,0.3"}, "at most 16"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused(lists, message):
    with pytest.raises(RobotdError, match=message):
        sweep_arms(lists)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stop_early": True}, "exactly two"),
        ({"stages": ["a", "A"]}, "twice"),
        ({"stages": ["void"]}, "cannot have the name"),
        ({"stages": ["a"]}, "runs the expert"),
    ],
)
def test_a_session_that_cannot_work_is_refused(tmp_path, options, message):
    with pytest.raises(RobotdError, match=message):
        plan_session(Workspace(tmp_path), "s", EXPERT, options, True)


def test_success_said_just_after_a_rescue_is_still_the_experts(stack):
    bench = running(stack, "rescue")
    bench.until(lambda: bench.supervisor.phase == "reset")
    mark(bench, "success")
    assert bench.session.results[0].finished_by == "expert"
    bench.until(lambda: bench.supervisor.phase != "reset")
    mark(bench, "success", run=1)
    assert bench.session.results[0].finished_by == "policy"
