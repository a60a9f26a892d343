import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from benchmarks.live import ROBOTD
from robotd.arm.geometry import Geometry, Mounting
from robotd.motion.driver import Senses
from robotd.protocol import TICK_S
from robotd.protocol.settings import Settings
from robotd.twin.variation import Variation
from robotd.twin.world import World

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=80, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")

CALIBRATION = World(Variation.draw(0)).calibration
GEOMETRY = Geometry(CALIBRATION, Mounting())
RAISED = np.array([0.0, -20.0, 20.0, 60.0, 0.0, 30.0])
SMALL = {"pretrained_backbone_weights": None, "dim_model": 32, "dim_feedforward": 32}  # an ACT


@pytest.fixture
def real():
    """Files from other people's arms, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "real"
    if not folder.is_dir():
        pytest.skip("no real files beside the checkout")
    return folder


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session", autouse=True)
def _compiled_models_are_not_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def act(tmp_path_factory):
    from robotd.bench import untrained

    return untrained.write("act", tmp_path_factory.mktemp("act"), size=(48, 64), **SMALL)


@pytest.fixture(scope="session")
def smolvla(tmp_path_factory):
    """SmolVLA's architecture and tokenizer on a backbone of toy size."""
    from transformers import AutoConfig, AutoProcessor

    from robotd.bench import untrained

    name, backbone = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", tmp_path_factory.mktemp("vlm")
    try:
        config, processor = AutoConfig.from_pretrained(name), AutoProcessor.from_pretrained(name)
    except OSError:
        pytest.skip("the Hub cannot be reached")
    config.text_config.update({"num_hidden_layers": 2, "intermediate_size": 64})
    config.vision_config.update({"num_hidden_layers": 1, "intermediate_size": 64})
    config.save_pretrained(backbone)
    processor.save_pretrained(backbone)
    options = {"vlm_model_name": str(backbone), "num_vlm_layers": 2}
    folder = tmp_path_factory.mktemp("smolvla")
    return untrained.write("smolvla", folder, resize_imgs_with_padding=(64, 64), **options)


def senses(tick, action=RAISED, state=None, holding=False):
    state = action if state is None else state
    return Senses(tick, tick * TICK_S, state, action, holding, {}, None, Settings())


def robotd(folder, *arguments, fails=False):
    """Its standard output, or if it is meant to fail its standard error. None allows both."""
    done = subprocess.run(
        [*ROBOTD, *map(str, arguments)],
        cwd=folder,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=400,
    )
    assert fails in (None, bool(done.returncode)), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if fails else done.stdout


def eventually(condition, what="condition"):
    """The limit only ends a test that hangs."""
    for _ in range(2400):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail(f"never happened: {what}")
