from typing import get_args

import pytest

from robotd.control.machine import Trigger, next_phase
from robotd.protocol.frames import Phase

LIVE = [phase for phase in get_args(Phase) if phase != "off"]


@pytest.mark.parametrize("phase", LIVE)
def test_stop_ends_all_motion_from_any_phase(phase):
    assert next_phase(phase, "stop") in ("stopped", "off")


def test_only_resume_and_quit_leave_a_stop_and_quit_does_not_park():
    ways_out = {t: next_phase("stopped", t) for t in get_args(Trigger)}
    assert {t: to for t, to in ways_out.items() if to != "stopped"} == {
        "resume": "idle",
        "quit": "off",
    }


def test_a_passing_fault_does_not_restart_an_arm_that_waits_for_the_operator():
    assert next_phase(next_phase("operator", "fault"), "cleared") == "operator"
