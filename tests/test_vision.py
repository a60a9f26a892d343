from contextlib import closing
from typing import ClassVar

import cv2
import numpy as np
import pytest

from robotd.errors import RobotdError
from robotd.vision.camera import ThreadedCamera
from robotd.vision.pictures import decode, encode
from robotd.vision.sources import MJPG, open_source
from tests.conftest import eventually

JPEG = encode(np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8))


class Webcam:
    """Stands in for OpenCV's V4L2 capture."""

    fixed: ClassVar = {}

    def __init__(self, *_):
        Webcam.settings, self.frames = {}, [JPEG[:300], JPEG, JPEG]

    def set(self, key, value):
        self.settings[key] = value

    def get(self, key):
        return (self.settings | self.fixed)[key]

    def read(self):
        return (
            (True, np.frombuffer(self.frames.pop(0), np.uint8)[None])
            if self.frames
            else (False, None)
        )

    def isOpened(self):
        return True

    def release(self):
        pass


def test_a_webcam_is_asked_for_mjpg_first_and_its_whole_jpegs_pass_untouched(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    source = open_source(0, (640, 480))
    assert [next(source), next(source)] == ["its pictures are corrupt", JPEG]
    assert next(source) == "its picture is frozen"
    assert next(iter(Webcam.settings.items())) == (cv2.CAP_PROP_FOURCC, MJPG)
    with pytest.raises(RobotdError, match="stopped sending"):
        next(source)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [({cv2.CAP_PROP_FRAME_WIDTH: 800}, "gives 800x480"), ({cv2.CAP_PROP_FPS: 15}, "15 fps")],
)
def test_a_webcam_that_gives_something_else_is_refused(monkeypatch, fixed, message):
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    monkeypatch.setattr(Webcam, "fixed", fixed)
    with pytest.raises(RobotdError, match=message):
        next(open_source(0, (640, 480)))


def test_a_video_file_loops_in_its_own_colours(tmp_path):
    video = cv2.VideoWriter(path := str(tmp_path / "clip.avi"), MJPG, 30, (64, 48))
    for channel in range(3):
        video.write(np.full((48, 64, 3), 255 * np.eye(3)[channel], np.uint8))
    video.release()
    with closing(open_source(path, (64, 48))) as source:
        assert [decode(next(source))[9, 9].argmax() for _ in range(7)] == [0, 1, 2, 0, 1, 2, 0]


def test_a_missing_camera_says_so(tmp_path):
    with closing(ThreadedCamera(str(tmp_path / "gone"), (640, 480))) as camera:
        assert "does not exist" in eventually(lambda: camera.problem)
        assert camera.latest() is None


@pytest.mark.parametrize(
    ("rotation", "turn"),
    [(90, cv2.ROTATE_90_CLOCKWISE), (180, cv2.ROTATE_180), (-90, cv2.ROTATE_90_COUNTERCLOCKWISE)],
)
def test_a_camera_is_rotated_as_lerobot_rotates_it(tmp_path, rotation, turn):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :32] = 255
    video = cv2.VideoWriter(path := str(tmp_path / "clip.avi"), MJPG, 30, (64, 48))
    video.write(pixels)
    video.release()
    wanted = cv2.rotate(pixels, turn)
    with closing(ThreadedCamera(path, wanted.shape[1::-1], rotation)) as camera:
        assert cv2.absdiff(decode(eventually(camera.latest).jpeg), wanted).max() < 30
