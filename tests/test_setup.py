"""init, policy add and doctor."""

import json
import shutil
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.live import Live, add_policy
from robotd.arm import registers as reg
from robotd.bench import untrained
from robotd.inference.checkpoint import backbone
from robotd.setup import devices
from robotd.setup.init import initialise
from robotd.twin.variation import Variation
from robotd.twin.world import World
from robotd.vision.sources import MJPG
from tests.conftest import SMALL, eventually, robotd


@pytest.fixture
def live(tmp_path, stack):
    (tmp_path / "rig").mkdir()
    return Live(tmp_path / "rig", stack)


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    folder = tmp_path_factory.mktemp("act") / "v6/checkpoints/020000/pretrained_model"
    return untrained.write("act", folder, cameras=["top", "hand"], size=(48, 64), **SMALL)


def doctor(folder):
    """Each subject's level and text."""
    found = json.loads(robotd(folder, "doctor", "--json", fails=None))["findings"]
    return {each["subject"]: (each["level"], each["text"]) for each in found}


def problems(findings):
    """A busy machine may slow the twin's cameras and bus."""
    found = {subject: text for subject, (level, text) in findings.items() if level == "problem"}
    return {subject: text for subject, text in found.items() if not text.startswith("Only")}


def test_init_finds_the_follower_its_calibration_and_asks_which_camera_is_which(
    live, tmp_path, monkeypatch
):
    for name, seed in (("robots/so_follower/a", 0), ("robots/so_follower/mine", 1)):
        (path := tmp_path / f"lerobot/{name}.json").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(World(Variation.draw(seed)).calibration.model_dump_json())
    (by_path := tmp_path / "dev/v4l/by-path").mkdir(parents=True)
    for socket, shade in ((1, 40), (2, 200)):
        video = cv2.VideoWriter(clip := str(tmp_path / f"{socket}.avi"), MJPG, 30, (64, 48))
        video.write(np.full((48, 64, 3), shade, np.uint8))
        video.release()
        for name in ("usb-0:{}:1.0-video-index0", "usbv2-0:{}:1.0-video-index0", "usb-{}-index1"):
            (by_path / f"pci-{name.format(socket)}").symlink_to(clip)
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path / "lerobot"))
    monkeypatch.setattr(devices, "DEV", tmp_path / "dev")
    monkeypatch.setattr(devices, "servo_boards", lambda: [live.twin.config.arm.port])
    (root := tmp_path / "new").mkdir()
    (root / "robotd.toml").write_text("[watcher]\nband = 4  # mine\n")
    shown = []

    def ask(*_):
        return "top" if shown[-1].mean() > 100 else "wrist"

    said = list(initialise(root, None, None, {}, ask, shown.append))
    config = tomllib.loads(text := (root / "robotd.toml").read_text())
    assert "mine.json" in said[0]
    assert (root / config["arm"]["calibration"]).read_text() == path.read_text()
    assert config["cameras"]["top"]["source"] == str(by_path / "pci-usb-0:2:1.0-video-index0")
    assert ("band = 4  # mine" in text, len(shown), live.witness.goals) == (True, 2, 0)
    list(initialise(root, None, None, {}, ask, shown.append))
    assert (root / "robotd.toml").read_text() == text


def test_init_without_devices_makes_a_workspace_for_the_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "DEV", tmp_path)
    monkeypatch.setattr(devices, "servo_boards", list)
    assert "--port" in next(lines := initialise(tmp_path, None, None, {}, None, print))
    assert "robotd demo" in list(lines)[-1]
    assert robotd(tmp_path, "get", "grip.squeeze") == "4.0\n"


def test_policy_add_asks_for_what_the_checkpoint_does_not_tell(tmp_path, act):
    assert "--camera hand=wrist" in robotd(tmp_path, "policy", "add", act, fails=True)
    add = "policy", "add", act, "--camera", "hand=wrist"
    assert "--units" in robotd(tmp_path, *add, fails=True)
    robotd(tmp_path, *add, "--units=range", "--task", task := 'lift "it"\\\n[ünd] so')
    written = tomllib.loads((tmp_path / "policies/v6-020000.toml").read_text())
    assert (written["task"], written["cameras"]) == (task, {"hand": "wrist"})
    assert "already" in robotd(tmp_path, *add, "--units=range", fails=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("smolvla-two-arms", "action has 12 values"),
        ("act-four-cameras", "needs the cameras wrist, corner, top, side"),
        ("smolvla-base-copy", "needs the cameras camera1"),
    ],
)
def test_policy_add_names_why_a_real_checkpoint_does_not_fit(tmp_path, real, name, cause):
    assert cause in robotd(tmp_path, "policy", "add", real / "checkpoints" / name, fails=True)
    assert not list(tmp_path.rglob("*.toml"))


@pytest.mark.parametrize(
    "path",
    [
        "/home/someone/models/SmolVLM2-500M-Video-Instruct/",
        r"C:\models\SmolVLM2-500M-Video-Instruct",
        "models/SmolVLM2-500M-Video-Instruct",
        "/data/hub/models--HuggingFaceTB--SmolVLM2-500M-Video-Instruct/snapshots/7b37",
    ],
)
def test_a_backbone_on_the_trainers_computer_is_taken_from_the_hub(path):
    assert backbone(path) == "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    assert backbone("other/SmolVLM2-256M-Instruct") == "other/SmolVLM2-256M-Instruct"


def test_doctor_passes_a_healthy_rig_and_names_each_trouble_without_writing(live, act):
    writes = []
    for servo in live.world.servos:
        servo.write = lambda *write: writes.append(write)
    add_policy(live.folder, "good", act, more='[cameras]\nhand = "wrist"')
    healthy = doctor(live.folder)
    assert set(problems(healthy)) <= {"view"}  # the arm is not at home
    assert {"gripper", "bus", "camera top", "disk", "policy good", "table"} <= set(healthy)

    add_policy(live.folder, "bad", act)
    live.world.servos[0][reg.HOMING_OFFSET] += 1
    for fault in (("dead", "elbow_flex"), ("heat", "gripper"), ("camera_gone", "wrist")):
        live.inject(*fault, seconds=3600)
    eventually(lambda: live.world.faults.on("camera_gone", "wrist"))
    found = problems(doctor(live.folder))
    assert "not this arm's" in found["shoulder_pan"]
    assert "Servo 3 is silent" in found["elbow_flex"]
    assert "overheated" in found["gripper"]
    assert "Check its cable" in found["camera wrist"]
    assert "camera named hand" in found["policy bad"]
    assert writes == []


def test_doctor_beside_a_daemon_uses_its_stream(live):
    live.start_daemon()
    robotd(live.folder, "home")
    findings = doctor(live.folder)
    assert (problems(findings), findings["view"][0]) == ({}, "ok")


@pytest.mark.parametrize(
    ("name", "level", "cause"),
    [
        ("so101-typical", "ok", "swept"),
        ("so101-low-gripper", "ok", "swept"),
        ("so-unswept-pan", "problem", "shoulder_pan spans only 51"),
        ("so100-old-format", "problem", "early 2025"),
    ],
)
def test_doctor_judges_real_calibrations_without_an_arm(tmp_path, real, name, level, cause):
    shutil.copy(next(Path(real / "calibration" / name).iterdir()), tmp_path / "c.json")
    (tmp_path / "robotd.toml").write_text('[arm]\nport = "absent"\ncalibration = "c.json"')
    findings = doctor(tmp_path)
    assert (findings["calibration"][0], cause in findings["calibration"][1]) == (level, True)
    assert "Cannot open the arm's port" in findings["arm"][1]


def test_a_second_init_does_not_take_the_leader_for_the_follower(live, tmp_path, monkeypatch):
    (path := tmp_path / "lerobot/teleoperators/so_leader/mine.json").parent.mkdir(parents=True)
    path.write_text(live.world.calibration.model_dump_json())
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path / "lerobot"))
    monkeypatch.setattr(devices, "DEV", tmp_path)
    monkeypatch.setattr(devices, "servo_boards", lambda: [live.twin.config.arm.port])
    for _ in range(2):
        list(initialise(tmp_path, None, None, {}, None, print))
        assert set(tomllib.loads((tmp_path / "robotd.toml").read_text())) == {"version", "leader"}
