import numpy as np
import pytest

from robotd.control.chunks import PolicyDriver, choose_mode
from robotd.inference.messages import Chunk
from robotd.protocol.frames import PolicyInfo
from tests.conftest import senses


def info(latency_s, **more):
    fields = {"history": 1, "chunk_steps": 50, "execute_steps": 50} | more
    return PolicyInfo(kind="test", device="cpu", latency_s=latency_s, **fields)


class Counting:
    """Answers after `delay` ticks. The pan joint counts steps; the lift joint counts chunks."""

    def __init__(self, delay, handover=1):
        self.delay, self.handover, self.tick, self.requests = delay, handover, 0, []

    def ask(self, request, pictures):
        self.requests.append(request)

    def chunks(self):
        return [
            Chunk(
                handover=self.handover,
                tick=request.tick,
                actions=[(request.played + i, number, 0, 0, 0, 0) for i in range(50)],
            )
            for number, request in enumerate(self.requests)
            if request.tick + self.delay == self.tick
        ]


def drive(thinker, policy, ticks=400):
    driver, steps = PolicyDriver(thinker, "p", policy, choose_mode([policy]), 1, run=1), []
    for thinker.tick in range(ticks):
        steps.append(driver.step(senses(thinker.tick)))
    return steps


def played(steps):
    return np.array([step.goal for step in steps if not step.waiting])


def test_the_slowest_policy_decides_the_mode_for_all():
    assert choose_mode([info(0.1), info(0.8)]) == "overlap"
    assert choose_mode([info(0.1), info(0.9)]) == "sequential"


@pytest.mark.parametrize("delay", [1, 10, 24])
def test_overlapping_chunks_leave_no_gap_and_skip_no_step(delay):
    steps = drive(Counting(delay), info(delay / 30))
    assert [step.waiting for step in steps] == [True] * delay + [False] * (400 - delay)
    assert played(steps)[:, 0] == pytest.approx(range(400 - delay))


def test_overlapping_chunks_fade_into_each_other():
    chunk_numbers = played(drive(Counting(10), info(10 / 30)))[:, 1]
    assert chunk_numbers[-1] > 5
    assert np.diff(chunk_numbers).max() < 0.12


def test_a_slow_policy_holds_then_plays_each_chunk_whole():
    steps = drive(Counting(70), info(70 / 30), ticks=240)
    assert [step.waiting for step in steps] == ([True] * 70 + [False] * 50) * 2
    assert played(steps)[:, 1].tolist() == [0] * 50 + [1] * 50


def test_a_policy_that_acts_on_part_of_its_chunk_is_asked_that_often():
    drive(thinker := Counting(3), info(0.1, execute_steps=10))
    assert max(np.diff([request.played for request in thinker.requests])) <= 10


def test_a_chunk_from_before_the_handover_never_moves_the_arm():
    steps = drive(Counting(5, handover=0), info(0.2))
    assert all(step.waiting for step in steps)
    assert steps[5].notes[0][0] == "late_chunk"


def test_expired_chunks_never_move_the_arm_and_end_in_a_failure():
    steps = drive(Counting(60), info(0.1))
    assert all(step.waiting for step in steps)
    assert any("sent no actions" in step.failure for step in steps)
