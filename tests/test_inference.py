import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from robotd.bench import untrained
from robotd.errors import RobotdError
from robotd.inference.checkpoint import Checkpoint
from robotd.inference.engines import Engines
from robotd.inference.messages import Load, Request
from robotd.inference.units import check_units
from robotd.protocol.sessions import PolicyFile, PolicySpec
from robotd.vision.pictures import Taken, decode, encode
from robotd.workspace.config import Workspace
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


def trained(act, folder, steps, fps=30, start=None):
    """A copy, among the files that lerobot-train leaves."""
    model = shutil.copytree(act, folder / "checkpoints/last/pretrained_model")
    (folder / "data/meta").mkdir(parents=True)
    (folder / "data/meta/info.json").write_text(json.dumps({"fps": fps}))
    recipe = {"steps": steps, "batch_size": 8, "policy": {"pretrained_path": start and str(start)}}
    recipe["dataset"] = {"repo_id": "local/x", "root": str(folder / "data")}
    (model / "train_config.json").write_text(json.dumps(recipe))
    return model


def test_a_policy_that_learned_at_15_fps_keeps_its_speed(act, tmp_path):
    usual = ask(load(act)[0])
    for engines, answer in (load(trained(act, tmp_path, 10, fps=15)), load(act, fps=15)):
        actions = ask(engines)
        assert actions[::2] == pytest.approx(usual)
        assert actions[1:-1:2] == pytest.approx((usual[1:] + usual[:-1]) / 2)
        assert answer.loaded["p"].execute_steps == 200


def test_training_steps_add_up_along_a_line_of_fine_tunes(act, tmp_path):
    first = trained(act, tmp_path / "a", 300, start="lerobot/base")
    training = load(trained(act, tmp_path / "b", 100, start=first))[1].loaded["p"].training
    assert (training.steps, training.samples) == (400, 3200)


def test_averaged_weights_are_preferred_unless_the_others_are_named(act, tmp_path):
    model = trained(act, tmp_path, 10)
    averaged = shutil.copytree(model, model.with_name("pretrained_model_ema"))
    assert [Checkpoint(str(each), Workspace(tmp_path)).folder for each in (tmp_path, model)] == [
        averaged,
        model,
    ]


def test_weights_that_are_cut_short_or_only_an_adapter_are_refused(act, tmp_path):
    weights = shutil.copytree(act, tmp_path, dirs_exist_ok=True) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    assert "damaged" in load(tmp_path)[1].problem
    weights.rename(tmp_path / "adapter_config.json")
    assert "LoRA" in load(tmp_path)[1].problem


def test_a_loader_that_swallows_its_failure_does_not_get_to_drive(act, monkeypatch):
    from lerobot.policies.act.modeling_act import ACTPolicy

    def as_pi0_loads(_folder, config, strict):
        with suppress(RuntimeError):
            (policy := ACTPolicy(config)).load_state_dict({}, strict=strict)
        return policy

    monkeypatch.setattr(ACTPolicy, "from_pretrained", as_pi0_loads)
    assert "weights do not fit" in load(act)[1].problem
