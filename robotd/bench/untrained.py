"""An untrained LeRobot checkpoint that fits the twin: right for speed and plumbing only.

python -m robotd.bench.untrained smolvla outputs/smolvla [CAMERA...]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

from robotd.protocol.injections import TWIN_CAMERAS
from robotd.protocol.lerobot import ACTION, STATE

FULL_SIZE: dict[str, dict[str, object]] = {
    "smolvla": {"load_vlm_weights": True},
    "act": {"pretrained_backbone_weights": None},
}
MEAN = [0.0, -20.0, 20.0, 70.0, 0.0, 25.0]
SPREAD = [8.0, 6.0, 6.0, 6.0, 8.0, 5.0]


def write(
    kind: str,
    folder: Path,
    cameras: Sequence[str] = TWIN_CAMERAS,
    size: tuple[int, int] = (480, 640),
    **options: object,
) -> Path:
    torch.manual_seed(0)
    images = [f"observation.images.{name}" for name in cameras]
    inputs = {key: PolicyFeature(FeatureType.VISUAL, (3, *size)) for key in images}
    inputs[STATE] = PolicyFeature(FeatureType.STATE, (6,))
    config = make_policy_config(
        kind,
        input_features=inputs,
        output_features={ACTION: PolicyFeature(FeatureType.ACTION, (6,))},
        device="cpu",
        push_to_hub=False,
        **options,
    )
    mean, std = torch.tensor(MEAN), torch.tensor(SPREAD)
    joints = {"mean": mean, "std": std, "min": mean - 4 * std, "max": mean + 4 * std}
    pixels = {"mean": torch.full((3, 1, 1), 0.45), "std": torch.full((3, 1, 1), 0.25)}
    stats = {STATE: joints, ACTION: joints, **dict.fromkeys(images, pixels)}
    get_policy_class(kind)(config).save_pretrained(folder)
    for processor in make_pre_post_processors(config, dataset_stats=stats):
        processor.save_pretrained(folder)
    return folder


if __name__ == "__main__":
    kind, folder, *cameras = sys.argv[1:]
    write(kind, Path(folder), cameras or TWIN_CAMERAS, (480, 640), **FULL_SIZE[kind])
