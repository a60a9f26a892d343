"""The calibration, checked against the twin's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calibration import true_errors
from robotd.arm.bus import ServoBus
from robotd.daemon.twin_survey import survey_twin
from robotd.errors import RobotdError
from robotd.survey.by_hand import show_poses
from robotd.twin.helper import Helper
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine
from robotd.twin.world import World
from robotd.workspace.files import read
from robotd.workspace.rig import Rig
from tests.conftest import robotd


def test_calibrating_measures_the_table_and_tube_and_keeps_the_old_file(tmp_path):
    (table := tmp_path / "calibration/twin/table.json").parent.mkdir(parents=True)
    table.write_text("the old one")
    printed = robotd(tmp_path, "calibrate", "--twin", "--seed=4")
    assert float(printed.split("Held-out error: ")[1].split()[0]) < 3
    assert next(table.parent.glob("table-until-*.json")).read_text() == "the old one"
    rig, truth = read(Rig, table), Variation.draw(4)
    assert rig.tube.length_m == pytest.approx(truth.tube_length_m, abs=0.005)
    assert rig.tube.diameter_m == pytest.approx(truth.tube_diameter_m, abs=0.002)
    errors_mm = true_errors(truth, rig, spots=3)
    assert len(errors_mm) == 3
    assert np.abs(errors_mm).mean(axis=0).max() < 3


def test_a_wrist_whose_zero_is_a_quarter_turn_off_is_measured():
    twin = Variation.draw(2)
    surveyed = survey_twin(replace(twin, joint_zero_deg=np.append(twin.joint_zero_deg[:4], -95)))
    assert surveyed.rig.mounting.joint_zero_deg[4] == pytest.approx(-95, abs=6)
    assert np.mean(surveyed.rig.held_out_mm) < 3


@pytest.mark.parametrize(("skipped", "cause"), [("touch", "from upright"), ("park", "not folded")])
def test_poses_that_make_no_sense_are_refused_before_anything_moves(skipped, cause):
    world = World(Variation.draw(0))

    class Careless(Helper):
        def ask(self, favour):
            world.pose_by_hand([0, 0, 0, 0, 0, 0]) if favour == skipped else super().ask(favour)

    world.wire.on_goals.append(pytest.fail)
    with pytest.raises(RobotdError, match=cause):
        show_poses(ServoBus(DirectLine(world.wire), world.calibration), Careless(world))


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "needs you at a terminal"), ("--twin --x 0.3 0.45", "out of reach")],
)
def test_mistakes(tmp_path, options, message):
    assert message in robotd(tmp_path, "calibrate", *options.split(), fails=True)
