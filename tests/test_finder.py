"""The finder on pictures from other days than the calibration's, and on real footage."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.finder import Studio, on_footage, on_twin
from benchmarks.rescue import in_arms_frame
from robotd.arm.geometry import Geometry
from robotd.daemon.twin_survey import twin_rig
from robotd.twin.helper import AWAY
from robotd.twin.variation import Variation
from robotd.vision.finder import SEVERAL, UNSEEN, TubeFinder
from robotd.vision.pictures import Taken, decode, encode
from robotd.vision.tube import TubePose
from robotd.workspace.rig import Rig

TWIN = Variation.draw(1)
LEFT, RIGHT = TubePose(0.26, 0.08, 0.4), TubePose(0.26, -0.08, 2.0)


def look(rig, picture):
    finder = TubeFinder(rig.camera, rig.tube, Geometry(rig.servos, rig.mounting))
    return finder.look(picture, [np.array(rig.home)], afresh=True)


@pytest.fixture
def studio():
    with closing(Studio(TWIN.another_day(0))) as studio:
        yield studio


def test_other_light_and_clutter_on_a_patterned_table_with_a_printed_tube():
    counts = on_twin(Variation.draw(2), days=3, spots=3)
    assert (counts["found"], counts["false find"], counts["false alarm"]) == (9, 0, 0)
    assert (counts["8 mm noticed"], counts["swap noticed"]) == (3, 3)


def test_shadows_that_were_not_there_at_calibration():
    with closing(Studio(replace(TWIN.another_day(2), shadows=True))) as studio:
        for tube in (LEFT, RIGHT):
            sight = look(twin_rig(TWIN), studio.shoot(tube))
            assert sight.clear
            assert np.linalg.norm(sight.tube.point(0) - in_arms_frame(tube, TWIN).point(0)) < 0.006


def test_it_says_when_it_is_unsure(studio):
    rig = twin_rig(TWIN)
    empty, left, right = (decode(studio.shoot(tube).jpeg) for tube in (AWAY, LEFT, RIGHT))
    both = np.where(cv2.absdiff(right, empty).max(axis=2, keepdims=True) > 20, right, left)
    for pixels, doubt in ((empty, UNSEEN), (both, SEVERAL), (0 * left, UNSEEN)):
        sight = look(rig, Taken(0, encode(pixels)))
        assert (sight.tube, sight.clear, sight.doubt) == (None, False, doubt)
    assert not look(rig, Taken(0, b"not a picture")).clear


def test_a_table_calibration_without_a_backdrop_still_works(studio):
    data = twin_rig(TWIN).model_dump()
    del data["camera"]["backdrop"]
    assert look(Rig.model_validate(data), studio.shoot(LEFT)).clear


def test_real_footage_from_a_fixed_camera_shows_no_tube_and_no_move(real):
    counts = on_footage(next(real.glob("datasets/*/videos/*/*phone/*.mp4")), every=40, looks=6)
    assert counts["pictures"] > 10
    assert counts["false finds, any colours"] + counts["false finds, own colours"] == 0
    assert counts["called moved"] == 0
