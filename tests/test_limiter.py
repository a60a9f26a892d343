import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.arm.geometry import Geometry
from robotd.arm.limiter import MAX_STEP, MAX_STEP_GROWTH, Limiter
from tests.conftest import CALIBRATION, GEOMETRY, RAISED

anything = st.lists(st.floats(-300, 300) | st.floats(), min_size=6, max_size=6).map(np.array)


def at(x_m, y_m, z_m):
    return GEOMETRY.reach(np.array([x_m, y_m, z_m]), np.pi / 2, RAISED)


@given(st.lists(anything, min_size=1, max_size=4))
def test_no_request_gets_past_range_speed_or_table(requests):
    limiter = Limiter(GEOMETRY, RAISED)
    for request in np.repeat(requests, 15, axis=0):
        before = limiter.goal
        goal = limiter.limit(request).goal
        assert (np.abs(goal - before) <= MAX_STEP + 1e-9).all()
        assert (goal >= GEOMETRY.low).all()
        assert (goal <= GEOMETRY.high).all()
        assert GEOMETRY.height_m(goal) >= -0.003


def test_a_gentle_request_passes_untouched():
    limited = Limiter(GEOMETRY, RAISED).limit(RAISED + 1)
    assert (limited.goal.tolist(), limited.flags) == ((RAISED + 1).tolist(), [])


def test_a_jump_becomes_a_ramp_that_does_not_overshoot():
    limiter = Limiter(GEOMETRY, RAISED)
    pans = [limiter.limit(RAISED + 20 * np.eye(6)[0]).goal[0] for _ in range(6)]
    assert pans[0] == pytest.approx(MAX_STEP_GROWTH)
    assert pans == pytest.approx([2, 6, 12, 18, 20, 20])


def test_one_nan_holds_every_joint():
    limited = Limiter(GEOMETRY, RAISED).limit(np.array([5, 0, np.nan, 0, 0, 0]))
    assert (limited.goal.tolist(), limited.flags) == (RAISED.tolist(), ["non_finite"])


def test_a_request_under_the_table_slides_along_it():
    limiter = Limiter(GEOMETRY, at(0.2, 0, 0.02))
    for _ in range(30):
        limited = limiter.limit(at(0.22, 0.08, -0.03))
    assert "table" in limited.flags
    assert GEOMETRY.height_m(limited.goal) == pytest.approx(-0.003, abs=0.001)
    assert GEOMETRY.tool(limited.goal).position[1] > 0.07


@pytest.mark.parametrize("found", [at(0.2, 0, -0.015), np.array([115.0, 0, 0, 0, 0, 30])])
def test_an_arm_found_past_a_limit_is_held_not_moved(found):
    assert Limiter(GEOMETRY, found).limit(found).goal.tolist() == found.tolist()


def test_an_unmeasured_arm_may_return_to_where_it_rested():
    limiter = Limiter(Geometry(CALIBRATION, None), rest := at(0.2, 0, -0.025))
    for request in [RAISED] * 30 + [rest] * 30:
        limiter.limit(request)
    assert limiter.goal == pytest.approx(rest, abs=0.1)
