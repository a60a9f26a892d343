"""Does this checkpoint fit this arm and these cameras? Answered from its files, without torch.

LeRobot itself ignores a camera that it does not know and skips statistics that it cannot find.
"""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.inference.messages import Load
from robotd.inference.units import Stats, check_units
from robotd.protocol import JOINTS
from robotd.protocol.sessions import PolicyFile
from robotd.workspace.config import Workspace
from robotd.workspace.files import read

STATE, ACTION = "observation.state", "action"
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


class ProcessorStep(BaseModel):
    registry_name: str = ""
    config: dict[str, Any] = {}
    state_file: str | None = None


class Processor(BaseModel):
    steps: list[ProcessorStep]

    def step(self, name: str) -> ProcessorStep:
        return next((step for step in self.steps if step.registry_name == name), ProcessorStep())


class Checkpoint:
    def __init__(self, file: PolicyFile, load: Load) -> None:
        self.file = file
        self.folder = _locate(file.checkpoint, Workspace(load.workspace))
        self.config = read(ModelConfig, self.folder / "config.json")
        self._check_joints()
        if not (self.folder / "policy_preprocessor.json").exists():
            raise RobotdError(
                "the checkpoint has no processors and so no statistics. Convert it with LeRobot's "
                "processor/migrate_policy_normalization.py."
            )
        self.before = read(Processor, self.folder / "policy_preprocessor.json")
        after = read(Processor, self.folder / "policy_postprocessor.json")
        inputs, outputs = (
            self.before.step("normalizer_processor"),
            after.step("unnormalizer_processor"),
        )
        seen, sent = self._stats(inputs), self._stats(outputs)
        renames = self.before.step("rename_observations_processor").config.get("rename_map", {})
        # The key under which each picture goes in -> the workspace's camera, and the size wanted.
        self.cameras = self._match_cameras(renames, seen, load.cameras)
        used = [renames.get(key, key) for key in (*self.cameras, STATE)]
        for key in (key for key in used if key in self.config.input_features):
            _require_stats(key, self.config.input_features[key], inputs, seen)
        _require_stats(ACTION, self.config.output_features[ACTION], outputs, sent)
        relative = any(
            "relative" in s.registry_name and s.config.get("enabled") for s in self.before.steps
        )
        check_units(
            file.units,
            seen.get(STATE, {}),
            {} if relative else sent.get(ACTION, {}),
            load.calibration,
        )

    def _check_joints(self) -> None:
        features = self.config.output_features | self.config.input_features
        if ACTION not in features:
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
        from safetensors.numpy import load_file

        stats: dict[str, Stats] = {}
        if step.state_file and (self.folder / step.state_file).is_file():
            for name, values in load_file(self.folder / step.state_file).items():
                key, _, statistic = name.rpartition(".")
                stats.setdefault(key, {})[statistic] = values.astype(float)
        return stats

    def _match_cameras(
        self, renames: dict[str, str], stats: dict[str, Stats], have: dict[str, tuple[int, int]]
    ) -> dict[str, tuple[str, tuple[int, int] | None]]:
        features = self.config.input_features
        visual = [k for k, f in features.items() if f.type == "VISUAL" and "empty_camera" not in k]
        # A fine-tune keeps the base model's three camera slots even if it was trained on fewer.
        trained = [key for key in visual if key in renames.values() or key in stats] or visual
        before_renaming = {new: old for old, new in renames.items()}
        names = {key: before_renaming.get(key, key).rpartition(".")[2] for key in trained}
        if unknown := set(self.file.cameras) - set(names.values()):
            raise RobotdError(
                f"[cameras] in its file names {', '.join(sorted(unknown))}, but the checkpoint's "
                f"cameras are {', '.join(names.values())}."
            )
        matched = {}
        for key, name in names.items():
            if (camera := self.file.cameras.get(name, name)) not in have:
                raise RobotdError(
                    f"it needs a camera named {camera}; this workspace has "
                    f"{', '.join(have) or 'none'}. Add it to robotd.toml, or say under [cameras] "
                    f'in the policy\'s file which one it is: {name} = "{next(iter(have), "top")}".'
                )
            _, height, width = features[key].shape
            size = None if self.config.resize_imgs_with_padding else (width, height)
            matched[before_renaming.get(key, key)] = camera, size
        return matched


def _locate(written: str, workspace: Workspace) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    folder = workspace.path(written)
    for candidate in (folder, folder / "pretrained_model"):
        if (candidate / "config.json").is_file():
            return candidate
    # A mistyped folder is not looked up on the Hub, where it could be a stranger's model.
    if written.count("/") != 1 or folder.parent.exists():
        raise RobotdError(f"{folder} holds no config.json. Name the pretrained_model folder.")
    try:
        return Path(snapshot_download(written, ignore_patterns=["checkpoints/*", "*.mp4", "*.gif"]))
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
