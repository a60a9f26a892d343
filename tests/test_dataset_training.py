"""The command that a build prints trains a policy, which robotd then loads."""

import shlex
from importlib.metadata import entry_points

import numpy as np
import pytest

from benchmarks.generated import rescue, success
from robotd.bench import untrained
from robotd.datasets.build import Options, build
from robotd.inference.checkpoint import ModelConfig
from robotd.protocol.sessions import PolicyFile, PolicySpec
from robotd.workspace.files import read
from tests.test_inference import ask, load

BRIEFLY = "--steps=2 --batch_size=2 --num_workers=0 --policy.device=cpu"


def train(folder, policy, *options):
    rescue(folder / "s/run-001.mcap", 1, policy=policy)
    success(folder / "s/run-002.mcap", 2, 0.5, policy=policy)
    command = build([folder / "s"], folder / "it's $v6", Options()).train_command
    words = [word for word in shlex.split(command) if not word.startswith("--policy.path=")]
    (program,) = entry_points(group="console_scripts", name=words[0])
    with pytest.MonkeyPatch.context() as patch:  # in this process, which has LeRobot imported
        patch.chdir(folder)
        patch.setattr("sys.argv", [*words, *BRIEFLY.split(), *options])
        patch.setattr("datasets.config.HF_DATASETS_CACHE", folder / "cache")
        patch.setattr("logging.root.handlers", [])
        program.load()()
    engines, answer = load(folder / "outputs/train/it-s-v6/checkpoints/last/pretrained_model")
    assert answer.problem is None
    actions = ask(engines)
    assert np.isfinite(actions).all()
    return answer.loaded["p"].kind, actions.shape


def test_act_trains_on_a_built_dataset(tmp_path):
    policy = PolicySpec(name="p", file=PolicyFile(checkpoint="x", task="pick", units="degrees"))
    small = "pretrained_backbone_weights=null", "dim_model=32", "dim_feedforward=32"
    assert train(tmp_path, policy, *(f"--policy.{each}" for each in small)) == ("act", (100, 6))


def test_smolvla_is_fine_tuned_from_a_model_with_other_camera_names(tmp_path, smolvla):
    backbone = read(ModelConfig, smolvla / "config.json").vlm_model_name
    options = {
        "vlm_model_name": backbone,
        "num_vlm_layers": 2,
        "resize_imgs_with_padding": (64, 64),
    }
    cameras = "camera1", "camera2", "camera3"  # as in lerobot/smolvla_base
    start = untrained.write("smolvla", tmp_path / "start", cameras, **options)
    assert train(tmp_path, None, f"--policy.path={start}") == ("smolvla", (50, 6))
