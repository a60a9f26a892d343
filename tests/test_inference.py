import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from robotd.bench import untrained
from robotd.errors import RobotdError
from robotd.inference.engines import Engines
from robotd.inference.messages import Load, Request
from robotd.inference.units import check_units
from robotd.protocol.sessions import PolicyFile, PolicySpec
from robotd.vision.pictures import Taken, decode, encode
from tests.conftest import CALIBRATION, RAISED

PICTURES = {
    "top": Taken(0, encode(np.full((48, 64, 3), (250, 30, 30), np.uint8))),
    "wrist": Taken(0, encode(np.full((48, 64, 3), (30, 250, 120), np.uint8))),
}


def load(folder, have=("top", "wrist"), size=(64, 48), jpegs=(), **fields):
    file = PolicyFile(
        **{"checkpoint": str(folder), "task": "pick", "units": "degrees", "engine": "lerobot"}
        | fields
    )
    engines = Engines(
        Load(
            workspace=folder,
            policies=[PolicySpec(name="p", file=file)],
            seed=0,
            cameras=dict.fromkeys(have, size),
            jpegs=dict(jpegs),
            calibration=CALIBRATION,
            rig=None,
        )
    )
    return engines, engines.load()


def ask(engines, handover=1, played=0, delay=0, history=1, pictures=PICTURES):
    fields = {
        "handover": handover,
        "run": handover,
        "tick": played,
        "played": played,
        "delay": delay,
    }
    request = Request(policy="p", states=[RAISED] * history, cameras=list(pictures), **fields)
    answer = engines.answer(request, list(pictures.values()) * history)
    assert answer.problem is None
    return np.array(answer.chunk.actions)


def stock(folder, state, steps):
    """What LeRobot's own select_action does with the same observation."""
    from lerobot.configs.policies import PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    config = PreTrainedConfig.from_pretrained(folder)
    policy = get_policy_class(config.type).from_pretrained(folder).float()
    before, after = make_pre_post_processors(config, folder)
    observation = {"observation.state": torch.tensor(state, dtype=torch.float32), "task": "pick"}
    for name, picture in PICTURES.items():
        rgb = torch.from_numpy(decode(picture.jpeg)[..., ::-1].copy())
        observation[f"observation.images.{name}"] = rgb.permute(2, 0, 1) / 255
    torch.manual_seed(1)
    return np.vstack([after(policy.select_action(before(observation))) for _ in range(steps)])


@pytest.mark.parametrize("units", ["degrees", "range"])
def test_act_gives_lerobots_own_actions_in_either_unit(act, units):
    actions = CALIBRATION.to_units(ask(load(act, units=units)[0]), units)
    assert actions == pytest.approx(stock(act, CALIBRATION.to_units(RAISED, units), 100), abs=1e-3)


def test_smolvla_gives_lerobots_own_actions(smolvla):
    assert ask(load(smolvla)[0]) == pytest.approx(stock(smolvla, RAISED, 50), abs=0.5)


def test_a_backbone_path_on_the_trainers_computer_does_not_matter(smolvla, tmp_path, monkeypatch):
    """A folder with the Hub's name stands in for the Hub, so the backbone can be of toy size."""
    name = json.loads((smolvla / "config.json").read_text())["vlm_model_name"]
    shutil.copytree(name, tmp_path / "HuggingFaceTB/SmolVLM2-500M-Video-Instruct")
    shutil.copytree(smolvla, copy := tmp_path / "copy")
    for file in copy.glob("*.json"):
        elsewhere = "/home/trainer/models/SmolVLM2-500M-Video-Instruct"
        file.write_text(file.read_text().replace(name, elsewhere))
    monkeypatch.chdir(tmp_path)
    assert ask(load(copy)[0]) == pytest.approx(ask(load(smolvla)[0]))


def test_real_time_chunking_continues_the_last_chunk(smolvla):
    engines, _ = load(smolvla)

    def mismatch(handover, delay):
        first = ask(engines, handover)
        return np.abs(ask(engines, handover, played=20, delay=delay)[:8] - first[20:28]).mean()

    assert mismatch(1, delay=8) < 0.3 * mismatch(2, delay=0)


def test_a_policy_with_a_history_gets_its_last_observations(tmp_path):
    options = {"gpt_n_layer": 1, "pretrained_backbone_weights": None, "crop_shape": None}
    folder = untrained.write("vqbet", tmp_path, cameras=["top"], size=(48, 64), **options)
    engines, answer = load(folder)
    assert answer.problem is None
    assert ask(engines, history=answer.loaded["p"].history).shape == (5, 6)


def test_cameras_can_be_matched_in_the_policy_file(act):
    engines, _ = load(act, have=("above", "wrist"), cameras={"top": "above"})
    renamed = {"wrist": PICTURES["wrist"], "above": PICTURES["top"]}
    assert ask(engines, pictures=renamed) == pytest.approx(ask(load(act)[0]))


def test_a_wrong_camera_name_is_refused(act):
    assert "needs a camera named top" in load(act, have=("front", "wrist"))[1].problem
    assert "names tpo" in load(act, cameras={"tpo": "top"})[1].problem


def test_missing_statistics_are_refused_even_if_their_file_exists(act, tmp_path):
    shutil.copytree(act, tmp_path, dirs_exist_ok=True)
    save_file({}, next(tmp_path.glob("*unnormalizer*.safetensors")))
    assert "no statistics for action" in load(tmp_path)[1].problem


def test_missing_weights_are_refused(act, tmp_path):
    shutil.copytree(act, tmp_path, dirs_exist_ok=True)
    save_file({}, tmp_path / "model.safetensors")
    assert "Missing key" in load(tmp_path)[1].problem


@pytest.mark.parametrize(
    ("name", "have", "cause"),
    [
        ("smolvla-two-arms", ["top"], "action has 12 values"),
        ("act-four-cameras", ["top", "wrist"], "camera named corner"),
        ("act-four-cameras", ["top", "wrist", "corner", "side"], "no statistics"),
        ("smolvla-base-copy", ["camera1", "camera2", "camera3"], "no statistics"),
    ],
)
def test_real_checkpoints_that_do_not_fit_name_the_cause(real, name, have, cause):
    assert cause in load(real / "checkpoints" / name, have)[1].problem


def stats(low, high):
    return {"min": np.array(low, float), "max": np.array(high, float)}


@pytest.mark.parametrize("name", ["brisk", "long-tails", "resumed"])
def test_real_range_data_is_not_taken_for_degrees(real, name):
    found = json.loads((real / f"datasets/v30-teleop-{name}/meta/stats.json").read_text())
    state, action = (
        stats(found[k]["min"], found[k]["max"]) for k in ("observation.state", "action")
    )
    check_units("range", state, action, CALIBRATION)
    with pytest.raises(RobotdError, match='Set units = "range"'):
        check_units("degrees", state, action, CALIBRATION)


@pytest.mark.parametrize(("true", "wrong"), [("degrees", "range"), ("range", "degrees")])
def test_servo_steps_give_the_units_away_even_in_mid_range(true, wrong):
    ends = [CALIBRATION.from_ticks([t + 37 * i for i in range(6)]) for t in (1900, 2500)]
    state = stats(*(CALIBRATION.to_units(end, true).astype(np.float32) for end in ends))
    check_units(true, state, {}, CALIBRATION)
    with pytest.raises(RobotdError, match=f'Set units = "{true}"'):
        check_units(wrong, state, {}, CALIBRATION)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (stats([-1.2] * 5 + [0], [1.5] * 6), "radians"),
        (stats([-20, 40, 20, 0, -90, -9], [30, 195, 180, 80, 10, 5]), "early 2025"),
    ],
)
def test_units_that_robotd_does_not_speak_are_refused(state, cause):
    with pytest.raises(RobotdError, match=cause):
        check_units("degrees", state, state, CALIBRATION)
