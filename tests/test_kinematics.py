from math import cos, radians, sin

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.arm import kinematics
from robotd.protocol import JOINTS
from robotd.twin.variation import Variation
from robotd.twin.world import World

angles = st.tuples(
    *(st.floats(*limits) for limits in [(-100, 100), (-30, 60), (-60, 40), (-30, 60), (-160, 160)])
).map(np.radians)


def test_forward_kinematics_and_the_twin_match_the_makers_model(real):
    world = World(Variation.draw(0))
    rows = np.loadtxt(real / "so101/forward-kinematics.csv", delimiter=",", skiprows=1)
    assert len(rows) == 40
    for row in rows:
        tool = kinematics.forward(np.radians(row[:5]))
        assert np.linalg.norm(tool.position - row[5:8]) < 0.0005
        assert tool.approach == pytest.approx(row[8:11], abs=1e-4)
        assert tool.opening == pytest.approx(row[11:], abs=1e-4)
        for joint, angle in zip(JOINTS, np.radians(row[:5]), strict=False):
            world.data.joint(joint).qpos, world.data.joint(f"{joint}_play").qpos = angle, 0
        mujoco.mj_kinematics(world.model, world.data)
        assert np.linalg.norm(world.data.site("tool").xpos - row[5:8]) < 0.0005


@given(angles)
def test_inverse_undoes_forward(joints):
    found = kinematics.inverse(kinematics.forward(joints).position, joints[1:4].sum(), joints[4])
    assert found == pytest.approx(joints, abs=1e-6)


def test_a_point_out_of_reach_has_no_solution():
    assert kinematics.inverse(np.array([0.6, 0, 0.02]), radians(90), 0) is None


@given(st.floats(-3.1, 3.1), st.floats(-1.5, 1.5), st.floats(0.8, 1.57))
def test_jaws_open_square_across_a_heading(heading, pan, pitch):
    roll = kinematics.roll_across(heading, pan, pitch)
    opening = kinematics.forward(np.array([pan, 0, 0, pitch, roll])).opening
    assert opening @ (cos(heading), sin(heading), 0) == pytest.approx(0, abs=1e-9)
    assert opening @ (-sin(heading), cos(heading), 0) > 0.5


@pytest.mark.parametrize(("degrees", "gap_mm"), [(0, 15.8), (10, 29), (30, 54.9), (60, 86.6)])
def test_jaw_gap_matches_the_cad_model(degrees, gap_mm):
    assert 1000 * kinematics.jaw_gap_m(radians(degrees)) == pytest.approx(gap_mm, abs=0.2)
    assert kinematics.jaw_angle(gap_mm / 1000) == pytest.approx(radians(degrees), abs=0.003)
