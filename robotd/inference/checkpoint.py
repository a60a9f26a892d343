"""Does this checkpoint fit this arm and these cameras? Answered from its files, without torch.

LeRobot itself ignores a camera that it does not know and skips statistics that it cannot find.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from robotd.arm.calibration import Calibration
from robotd.errors import RobotdError
from robotd.inference.training import trained_fps, training_of
from robotd.inference.units import Stats, allowed_units, check_units
from robotd.protocol import JOINTS, TICK_HZ
from robotd.protocol.lerobot import ACTION, STATE
from robotd.protocol.sessions import PolicyFile, Units
from robotd.workspace.config import Workspace
from robotd.workspace.files import read

WEIGHTS = "model.safetensors"
MODEL_FOLDERS = "pretrained_model_ema", "pretrained_model"  # LeRobot too prefers averaged weights
BASE_SLOT = 256, 256  # what a fine-tune of smolvla_base lists, whatever its pictures were
QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
NEEDED_STATS = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}


class Feature(BaseModel):
    type: str
    shape: list[int]


class ModelConfig(BaseModel):
    type: str
    input_features: dict[str, Feature]
    output_features: dict[str, Feature]
    resize_imgs_with_padding: list[int] | None = None
    vlm_model_name: str | None = None
    chunk_size: int = 50


class ProcessorStep(BaseModel):
    registry_name: str = ""
    config: dict[str, Any] = {}
    state_file: str | None = None


class Processor(BaseModel):
    steps: list[ProcessorStep]

    def step(self, name: str) -> ProcessorStep:
        return next((step for step in self.steps if step.registry_name == name), ProcessorStep())


class Checkpoint:
    def __init__(self, written: str, workspace: Workspace, download: bool = True) -> None:
        """Without `download`, a Hub model's weights are left on the Hub."""
        self.folder, self._on_hub = _locate(written, workspace, download)
        self.config = read(ModelConfig, self.folder / "config.json")
        self.training = training_of(self.folder, workspace, self._on_hub)
        self.fps = trained_fps(self.folder, workspace) or TICK_HZ
        self._check_joints()
        if not (self.folder / "policy_preprocessor.json").exists():
            raise RobotdError(
                "the checkpoint has no processors and so no statistics. Convert it with LeRobot's "
                "processor/migrate_policy_normalization.py."
            )
        self.before = read(Processor, self.folder / "policy_preprocessor.json")
        after = read(Processor, self.folder / "policy_postprocessor.json")
        self._inputs = self.before.step("normalizer_processor")
        self._outputs = after.step("unnormalizer_processor")
        self._seen, self._sent = self._stats(self._inputs), self._stats(self._outputs)
        renaming = self.before.step("rename_observations_processor")
        self.renames: dict[str, str] = renaming.config.get("rename_map", {})
        self.reads_task = bool(self.before.step("tokenizer_processor").registry_name)

    def fit(self, file: PolicyFile, have: list[str], calibration: Calibration | None) -> Self:
        self.file, self.cameras = file, self.match_cameras(file.cameras, have)
        self.fps = file.fps or self.fps
        self.require_files()
        self.check_units(file.units, calibration)
        return self

    def require_files(self) -> None:
        features = self.config.input_features
        used = [self.renames.get(key, key) for key in (*self.camera_names(), STATE)]
        for key in (key for key in used if key in features):
            _require_stats(key, features[key], self._inputs, self._seen)
        _require_stats(ACTION, self.config.output_features[ACTION], self._outputs, self._sent)
        if (weights := self.folder / WEIGHTS).is_file():
            with _whole(weights):
                safe_open(weights, "numpy")
        elif (self.folder / "adapter_config.json").exists():
            raise RobotdError("it is a LoRA adapter. Merge it into its base model, and add that.")
        elif not self._on_hub:
            raise RobotdError(f"it has no {WEIGHTS}. Copy the whole pretrained_model folder.")

    def check_units(self, units: Units, calibration: Calibration | None) -> None:
        if calibration:
            check_units(units, *self._joint_stats(), calibration)

    def evident_units(self, calibration: Calibration | None) -> Units | None:
        """The ones that its statistics allow, if they rule the others out."""
        if not calibration:
            return None
        allowed = allowed_units(*self._joint_stats(), calibration)
        return None if len(allowed) == 2 else (allowed or ["degrees"])[0]

    def _joint_stats(self) -> tuple[Stats, Stats]:
        steps = self.before.steps
        relative = any("relative" in s.registry_name and s.config.get("enabled") for s in steps)
        return self._seen.get(STATE, {}), {} if relative else self._sent.get(ACTION, {})

    def camera_names(self) -> dict[str, str]:
        """For the key under which each picture goes in, the name that it had in training."""
        features = self.config.input_features
        visual = [k for k, f in features.items() if f.type == "VISUAL" and "empty_camera" not in k]
        # A fine-tune keeps the base model's three camera slots even if it was trained on fewer.
        trained = [key for key in visual if key in self.renames.values() or key in self._seen]
        before_renaming = {new: old for old, new in self.renames.items()}
        keys = [before_renaming.get(key, key) for key in trained or visual]
        return {key: key.rpartition(".")[2] for key in keys}

    def match_cameras(
        self, given: dict[str, str], have: list[str]
    ) -> dict[str, tuple[str, tuple[int, int] | None]]:
        """For the key under which each picture goes in, the workspace's camera and the size."""
        names, matched = self.camera_names(), {}
        require_known(given, names)
        for key, name in names.items():
            camera = require_camera(name, given.get(name, name), have)
            *_, height, width = 0, 0, *self.config.input_features[self.renames.get(key, key)].shape
            # A model that resizes for itself needs help only if it learned on enlarged pictures.
            own = self.config.resize_imgs_with_padding
            as_they_come = own and (width >= max(own) or (width, height) == BASE_SLOT)
            matched[key] = camera, None if as_they_come else (width, height)
        return matched

    def _check_joints(self) -> None:
        features = self.config.output_features | self.config.input_features
        if ACTION not in self.config.output_features:
            raise RobotdError("the checkpoint's config.json names no action.")
        for key, feature in features.items():
            if key in (ACTION, STATE) and feature.shape != [len(JOINTS)]:
                raise RobotdError(
                    f"its {key} has {np.prod(feature.shape)} values, and one SO-101 has "
                    f"{len(JOINTS)} joints. Use a checkpoint trained for a single arm."
                )
            if key not in (ACTION, STATE) and feature.type != "VISUAL":
                raise RobotdError(f"it needs {key}; an SO-101 gives only joints and pictures.")

    def _stats(self, step: ProcessorStep) -> dict[str, Stats]:
        stats: dict[str, Stats] = {}
        if step.state_file and (path := self.folder / step.state_file).is_file():
            with _whole(path):
                tensors = load_file(path)
            for name, values in tensors.items():
                key, _, statistic = name.rpartition(".")
                stats.setdefault(key, {})[statistic] = values.astype(float)
        return stats


def require_known(given: dict[str, str], names: dict[str, str]) -> None:
    if unknown := set(given) - set(names.values()):
        raise RobotdError(
            f"[cameras] in its file names {', '.join(sorted(unknown))}, but the checkpoint's "
            f"cameras are {', '.join(names.values())}."
        )


def require_camera(name: str, camera: str, have: list[str]) -> str:
    if camera not in have:
        raise RobotdError(
            f"it needs a camera named {camera}; this workspace has {', '.join(have) or 'none'}. "
            "Add it to robotd.toml, or say under [cameras] in the policy's file which one it is: "
            f'{name} = "{next(iter(have), "top")}".'
        )
    return camera


def backbone(name: str) -> str:
    """Checkpoints often name SmolVLM by a folder on the trainer's computer."""
    found = re.search(r"SmolVLM2?-[\w.-]*Instruct", name)
    hub_id = re.fullmatch(r"[\w-]+/[\w.-]+", name) and not name.startswith("models/")
    return f"HuggingFaceTB/{found[0]}" if found and not (hub_id or os.path.exists(name)) else name


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except SafetensorError as error:
        raise RobotdError(f"{path} is damaged ({error}). Copy it again.") from None


def _locate(written: str, workspace: Workspace, download: bool) -> tuple[Path, bool]:
    """Its folder, and whether that is the Hub's copy."""
    folder = workspace.path(written)
    for inside in ("", *MODEL_FOLDERS, *(f"checkpoints/last/{name}" for name in MODEL_FOLDERS)):
        if (folder / inside / "config.json").is_file():
            return folder / inside, False
    # A mistyped folder is not looked up on the Hub, where it could be a stranger's model.
    if written.count("/") != 1 or folder.parent.exists():
        raise RobotdError(f"{folder} holds no config.json. Name the pretrained_model folder.")
    os.environ.update(QUIET)
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    unwanted = ["checkpoints/*", "*.mp4", "*.gif", *([] if download else [WEIGHTS])]
    try:
        return Path(snapshot_download(written, ignore_patterns=unwanted)), True
    except (OSError, HFValidationError) as error:
        cause = str(error).splitlines()[0]
        raise RobotdError(f"{written} is neither a folder nor a Hub model ({cause}).") from None


def _require_stats(
    key: str, feature: Feature, step: ProcessorStep, stats: dict[str, Stats]
) -> None:
    mode = step.config.get("norm_map", {}).get(feature.type, "IDENTITY")
    for name in NEEDED_STATS.get(mode, ()):
        values = stats.get(key, {}).get(name)
        if values is None or not np.isfinite(values).all():
            raise RobotdError(
                f"the checkpoint has no statistics for {key}, so its actions would be meaningless. "
                f"Copy the whole pretrained_model folder, with {step.state_file or 'them'}"
                "; a base model has to be fine-tuned first."
            )
        if feature.type != "VISUAL" and values.size != len(JOINTS):
            raise RobotdError(f"its statistics for {key} have {values.size} values, not 6.")
