"""A person at a leader arm on a second bus, and users' own skills, in lockstep."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.rescue import Bench
from robotd.arm import registers as reg
from robotd.arm.leader import Leader
from robotd.control import operator
from robotd.errors import RobotdError
from robotd.motion.human import Human
from robotd.protocol.sessions import Mark
from robotd.rescue.own import Skill
from robotd.twin.leader import LeaderArm
from robotd.twin.wire import DirectLine
from robotd.workspace.config import Workspace
from tests.conftest import CALIBRATION, RAISED, senses
from tests.test_sessions import EXPERT
from tests.test_supervisor import wait

RESTING = np.array([20.0, -90.0, 85.0, 60.0, -40.0, 2.0])


def skill(folder, body):
    (folder / "skills").mkdir()
    (folder / "skills/rescue.toml").write_text('skill = "own"')
    head = "from robotd.rescue.skill import Rescue\nclass Skill(Rescue):\n  def run(self):\n    "
    (folder / "skills/own.py").write_text(head + body)
    return Skill.of(Workspace(folder))


def led(stack, **parts):
    """One second into a run, with the leader lying at rest."""
    (arm := LeaderArm(CALIBRATION)).move_to(RESTING)
    leader = Leader(lambda: DirectLine(arm.wire), CALIBRATION)
    assert [leader.pose() is None for _ in range(3)] == [True, True, False]
    bench = Bench(1, stack, leader=leader, **parts)
    bench.session, bench.hand = bench.start(timeout_s=1.5, attended=True), arm
    bench.until(lambda: bench.supervisor.phase == "policy")
    wait(bench, 1)
    return bench


def lead(bench, poses):
    return [bench.hand.move_to(pose) or bench.tick() for pose in poses]


def test_a_person_takes_over_without_a_jump_and_lifts_the_tube(stack):
    shown = Bench(1, stack)
    shown.start(policies=EXPERT)
    shown.until(lambda: shown.supervisor.session.results)
    grasp = [frame.action for frame in shown.log.frames if frame.driver == "expert"]

    bench = led(stack)
    at = np.array(bench.log.frames[-1].action)
    operator.take_over(bench.supervisor, bench.controller.arm)
    frames = lead(bench, [RESTING] * 5 + [*np.linspace(RESTING, at, 40)])
    assert np.abs([frame.action - at for frame in frames]).max() < 0.1
    assert all(frame.driver == "human" and "waiting" in frame.flags for frame in frames)
    lead(bench, [*np.linspace(at, grasp[0], 20), *grasp, *[grasp[-1]] * 5])
    result = bench.session.results[0]
    assert (result.outcome, result.finished_by, result.corrected) == ("failure", "human", True)
    assert not any(servo[reg.TORQUE_ENABLE] for servo in bench.hand.servos)


@given(st.lists(st.floats(-8, 8), min_size=1, max_size=60), st.floats(-90, 90))
def test_the_follower_never_moves_further_than_the_hand(moves, gap):
    hand, goal = RAISED + gap, RAISED
    human = Human(lambda: hand, None)
    for tick, move in enumerate([0, *moves]):
        hand = hand + move
        before, goal = goal, human.step(senses(tick, goal)).goal
        assert np.abs(goal - before).max() <= abs(move) + 1e-9


def test_a_leader_that_comes_back_elsewhere_or_garbles_a_reply_moves_nothing(stack):
    operator.take_over((bench := led(stack)).supervisor, bench.controller.arm)
    frames = lead(bench, [RESTING] * 3 + [RESTING + 20] + [RESTING] * 3)
    bench.hand.servos[0].deaf = True
    frames += lead(bench, [RESTING] * 8)
    assert "The leader" in bench.supervisor.leader.problem
    bench.hand.servos[0].deaf = False
    frames += lead(bench, [RESTING + 9] * 8)
    assert len({tuple(frame.action) for frame in frames}) == 1
    operator.hand_back(bench.supervisor)
    bench.until(lambda: bench.session.results)
    assert bench.session.results[0].finished_by == "expert"


def test_when_the_expert_gives_up_the_person_is_offered_the_arm_for_a_while(stack, tmp_path):
    bench = led(stack, skill=skill(tmp_path, "yield 1 / 0"))
    bench.until(lambda: bench.supervisor.phase == "human")
    assert "ZeroDivisionError: division by zero (own.py, line 4)" in bench.supervisor.message
    bench.until(lambda: not bench.session.active)
    result = bench.session.results[0]
    assert (result.outcome, result.finished_by, result.corrected) == ("timeout", None, False)
    assert "line 4). Nobody moved" in result.reason


def test_a_success_called_while_a_person_drives_is_not_the_policys(stack):
    operator.take_over((bench := led(stack)).supervisor, bench.controller.arm)
    lead(bench, np.linspace(RESTING, RESTING + 5, 10))
    operator.mark(bench.supervisor, None, Mark(verdict="success"))
    result = bench.session.results[0]
    assert (result.outcome, result.finished_by) == ("failure", "human")


def test_a_stopped_arm_and_another_arms_leader_cannot_be_taken_over(stack):
    (bench := led(stack)).supervisor.fire("stop")
    with pytest.raises(RobotdError, match="robotd resume"):
        operator.take_over(bench.supervisor, bench.controller.arm)
    bench.supervisor.leader.close()
    bench.hand.servos[1][reg.HOMING_OFFSET] += 5
    with pytest.raises(RobotdError, match=r"\[leader\] port is the leader"):
        operator.take_over(bench.supervisor, bench.controller.arm)


def test_the_example_skill_lifts_the_tube(stack, tmp_path, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "skills", tmp_path / "skills")
    (tmp_path / "skills/rescue.toml").write_text('skill = "regrip"')
    bench = Bench(1, stack, skill=Skill.of(Workspace(tmp_path)))
    session = bench.start()
    bench.until(lambda: session.results)
    assert (session.results[0].finished_by, bench.world.tube_height_m() > 0.05) == ("expert", True)
    assert (len(bench.events("regrip")), len(bench.events("contact"))) == (1, 2)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("yield [1, 2]", "not six numbers"),
        ("self.now.action[0] += 60; yield self.now.action", "without lifting"),
        ("self.note('result'); yield", "robotd's own events"),
        ("while True: pass\n    yield", "did not yield for 1 s (own.py, line 4)"),
        ("self.note('a', b='\\ud800'); yield self.now.action", "surrogates"),
    ],
)
def test_a_broken_skill_ends_the_rescue_and_gets_round_no_limit(stack, tmp_path, body, reason):
    bench = Bench(1, stack, skill=skill(tmp_path, body))
    session = bench.start(policies=EXPERT)
    bench.until(lambda: not session.active)
    assert reason in session.results[0].reason
    assert np.abs(np.diff([frame.action for frame in bench.log.frames], axis=0)).max() <= 6


def test_a_skill_that_does_not_load_is_named(tmp_path):
    with pytest.raises(RobotdError, match=r"own\.py does not load\. SyntaxError"):
        skill(tmp_path, "yield (")
