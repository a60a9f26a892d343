"""The command that a build prints trains a policy, which robotd then loads."""

import json
import shlex
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest

from benchmarks.generated import rescue, success
from robotd.bench import untrained
from robotd.datasets.build import Options, build
from robotd.inference.checkpoint import ModelConfig
from robotd.protocol.sessions import PolicyFile, PolicySpec
from robotd.workspace.files import read
from tests.test_inference import ask, load

BRIEFLY = ["--steps=2", "--batch_size=2", "--num_workers=0", "--policy.device=cpu"]


def train(folder, policy, *options, header=None):
    rescue(folder / "s/run-001.mcap", 1, policy=policy, header=header)
    success(folder / "s/run-002.mcap", 2, 0.5, policy=policy, header=header)
    command = build([folder / "s"], folder / "it's $v6", Options()).train_command
    words = [word for word in shlex.split(command) if not word.startswith("--policy.path=")]
    (program,) = entry_points(group="console_scripts", name=words[0])
    with pytest.MonkeyPatch.context() as patch:  # in this process, which has LeRobot imported
        patch.chdir(folder)
        patch.setattr("sys.argv", [*words, *options])
        patch.setattr("datasets.config.HF_DATASETS_CACHE", folder / "cache")
        patch.setattr("logging.root.handlers", [])
        program.load()()
    engines, answer = load(folder / "outputs/train/it-s-v6/checkpoints/last/pretrained_model")
    assert answer.problem is None
    actions = ask(engines)
    assert np.isfinite(actions).all()
    return answer.loaded["p"], actions.shape


def test_act_trains_on_a_built_dataset_and_its_next_version_just_as_long(tmp_path):
    policy = PolicySpec(name="p", file=PolicyFile(checkpoint="x", task="pick", units="degrees"))
    small = "pretrained_backbone_weights=null", "dim_model=32", "dim_feedforward=32"
    first, shape = train(tmp_path / "1", policy, *BRIEFLY, *(f"--policy.{it}" for it in small))
    assert (first.kind, shape, first.training.samples) == ("act", (100, 6), 4)
    second, _ = train(tmp_path / "2", policy, header={"inference": first})  # with no option
    before, after = (json.loads(Path(it.training.recipe).read_text()) for it in (first, second))
    assert after["dataset"]["root"] == str(tmp_path / "2/it's $v6")
    assert (after["policy"], after["steps"]) == (before["policy"], before["steps"])


def test_smolvla_is_fine_tuned_from_a_model_with_other_camera_names(tmp_path, smolvla):
    backbone = read(ModelConfig, smolvla / "config.json").vlm_model_name
    options = {
        "vlm_model_name": backbone,
        "num_vlm_layers": 2,
        "resize_imgs_with_padding": (64, 64),
    }
    cameras = "camera1", "camera2", "camera3"  # as in lerobot/smolvla_base
    start = untrained.write("smolvla", tmp_path / "start", cameras, **options)
    info, shape = train(tmp_path, None, *BRIEFLY, f"--policy.path={start}")
    assert (info.kind, shape) == ("smolvla", (50, 6))
