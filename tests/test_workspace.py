import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.arm.calibration import Calibration
from robotd.errors import RobotdError
from robotd.protocol.settings import Settings
from robotd.workspace.config import Workspace
from robotd.workspace.files import read
from tests.conftest import CALIBRATION


@pytest.mark.parametrize("name", ["so101-typical", "so101-low-gripper"])
def test_healthy_calibrations_load(real, name):
    calibration = read(Calibration, next((real / "calibration" / name).iterdir()))
    ends = calibration.from_ticks([servo.range_max for servo in calibration.servos])
    assert calibration.to_units(ends, "range") == pytest.approx([100] * 6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("so-unswept-pan", "shoulder_pan spans only 51"), ("so100-old-format", "early 2025")],
)
def test_unfit_calibrations_name_their_cause(real, name, cause):
    with pytest.raises(RobotdError, match=cause):
        read(Calibration, next((real / "calibration" / name).iterdir()))


@given(st.lists(st.integers(2100, 3000), min_size=6, max_size=6), st.sampled_from([0, 1]))
def test_ticks_survive_the_way_through_both_units(ticks, drive_mode):
    servos = {k: v | {"drive_mode": drive_mode} for k, v in CALIBRATION.model_dump().items()}
    calibration = Calibration(**servos)
    values = calibration.to_units(calibration.from_ticks(ticks), "range")
    assert np.sign(values[0]) == (-1 if drive_mode else 1)
    assert calibration.to_ticks(calibration.from_units(values, "range")) == ticks


def test_the_checkouts_own_files_hold_the_defaults(pytestconfig):
    workspace = Workspace(pytestconfig.rootpath)
    assert workspace.settings() == Settings()
    assert workspace.policy("example").file.units == "degrees"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[watcher]\nband = 40", "watcher.band is 40; the most allowed is 20"),
        ("[cameras.top]\nsource = 0\nwidht = 3", "widht is not an option.*source, width, height"),
        ('[arm]\nport = "x"', "arm.calibration is missing"),
        ("[arm\n", "not valid TOML.*line 1"),
        ("version = 2", "version is 2"),
        ('[cameras."a/b"]\nsource = 0', "use letters, digits"),
        ("x = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(7),
)
def test_a_wrong_config_names_file_and_cause(tmp_path, text, message):
    (tmp_path / "robotd.toml").write_text(text)
    with pytest.raises(RobotdError, match=f"robotd.toml.*{message}"):
        Workspace(tmp_path).settings()


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "robotd.toml").write_bytes(b"\xef\xbb\xbf[watcher]\r\nband = 4\r\n")
    assert Workspace(tmp_path).settings().watcher.band == 4


def test_a_policy_pasted_from_a_web_page_reads_the_same(tmp_path):
    text = 'checkpoint = "c"\ntask = "lift\u00a0the cre\u0300me"\nunits = "Degrees"'
    (tmp_path / "p.toml").write_text(text, "utf-8")
    file = Workspace(tmp_path).policy("p").file
    assert (file.task, file.units) == ("lift the cr\u00e8me", "degrees")


def test_an_unknown_policy_lists_the_valid_ones(pytestconfig):
    with pytest.raises(RobotdError, match="example, practice"):
        Workspace(pytestconfig.rootpath).policy("v6")


@pytest.mark.parametrize("bad", [{"grip.aim": "9"}, {"grip.aim": "nan"}, {"grip.am": "0"}])
def test_settings_change_all_or_not_at_all(bad):
    with pytest.raises(RobotdError, match=r"grip\.aim"):
        Settings().changed({"grip.squeeze": "5", **bad})
