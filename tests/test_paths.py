import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.arm.limiter import MAX_STEP, MAX_STEP_GROWTH
from robotd.motion.paths import Via, path
from tests.conftest import GEOMETRY

poses = st.lists(st.floats(-90, 90), min_size=6, max_size=6).map(np.array)


@given(poses, st.lists(poses, min_size=1, max_size=4))
def test_a_path_starts_and_ends_at_rest_and_needs_no_limiting(start, vias):
    goals = np.vstack([start, path(GEOMETRY, start, [Via(pose) for pose in vias])])
    steps = np.diff(goals, axis=0)
    assert goals[-1] == pytest.approx(vias[-1])
    assert np.abs(steps[[0, -1]]).max() < 0.1
    assert np.abs(steps).max() < MAX_STEP
    assert np.abs(np.diff(steps, axis=0)).max() < MAX_STEP_GROWTH
