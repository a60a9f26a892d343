"""What a policy server is told about this rig, and whether what one offers fits it."""

import re
from math import isclose
from typing import Any

from robotd.errors import RobotdError
from robotd.inference.checkpoint import Checkpoint, require_camera, require_known
from robotd.inference.feeding import Cameras
from robotd.protocol import JOINTS, TICK_HZ, TICK_S
from robotd.protocol.lerobot import ACTION, JOINT_NAMES, ROBOT_TYPE, STATE
from robotd.protocol.sessions import PolicyFile

CAMERA, RESIZED = "robotd camera ", ", of any shape"
UNIT_WORDS = {"radians": "rad(ians?)?", "degrees": "deg(rees?)?", "range": "range|m100"}
MOST_OVERLAP = 25  # the most that play while a chunk is computed, if chunks overlap at all


def server_config(name: str, checkpoint: Checkpoint, sizes: dict[str, tuple[int, int]]) -> Any:
    """For `lerobot-policy-server`, which takes pictures under the model's own keys."""
    file = checkpoint.file
    if checkpoint.fps != TICK_HZ:
        raise RobotdError(
            f"{name} was trained at {checkpoint.fps:g} fps, and only {TICK_HZ} can be served."
        )
    joints = {"shape": [6], "dtype": "float32", "names": JOINT_NAMES, "semantics": file.units}
    features: list[dict[str, object]] = [{"name": STATE, **joints}]
    for key, (camera, size) in checkpoint.cameras.items():
        note = CAMERA + checkpoint.camera_names()[key] + RESIZED * bool(size)
        shape = [*reversed(size or sizes[camera]), 3]
        picture = {"shape": shape, "dtype": "uint8", "kind": "rgb", "semantics": note}
        features.append({"name": checkpoint.renames.get(key, key), **picture})
    execution: dict[str, object] = {
        "action_fps": TICK_HZ,
        "action_deadline_s": 60,  # the daemon has its own, from the warm-up
        "idle_timeout_s": 1,
    }
    if checkpoint.config.type == "smolvla":
        rtc = {"execution_horizon": min(MOST_OVERLAP, checkpoint.config.chunk_size)}
        execution |= {"supported_modes": ["chunk", "rtc_guided"], "rtc": rtc}
    return {
        "deployment": file.deployment or name,
        "execution": execution,
        "semantics": f"so101-{file.units}",
        "robot_type": ROBOT_TYPE,
        "features": features,
        "action_feature": {"name": ACTION, **joints},
    }


def units_in(semantics: str) -> str | None:
    """The first that it names; a gripper has a range in any of them."""
    words = re.split("[^a-z0-9]+", semantics.lower())
    named = (it for it, form in UNIT_WORDS.items() if any(re.fullmatch(form, w) for w in words))
    return next(named, None)


def fit(offer: Any, semantics: str, file: PolicyFile, sizes: dict[str, tuple[int, int]]) -> Cameras:
    if not isclose(offer.action_interval, TICK_S, rel_tol=1e-3):
        rate = f"{1 / offer.action_interval:g} actions a second"
        raise RobotdError(f"its server makes {rate}. Set execution.action_fps there to {TICK_HZ}.")
    for feature in (it for it in (*offer.features, offer.action_feature) if it.kind != "rgb"):
        if feature.name not in (STATE, ACTION) or feature.shape != (len(JOINTS),):
            raise RobotdError(f"its server has {feature.name} {feature.shape}, not one SO-101's.")
        if feature.names and tuple(it.removesuffix(".pos") for it in feature.names) != (*JOINTS,):
            raise RobotdError(f"its server's joints are {', '.join(feature.names)}, not the arm's.")
        if (units := units_in(f"{semantics} {feature.semantics}")) not in (None, file.units):
            raise RobotdError(f'its file says units = "{file.units}", and its server says {units}.')
    return _cameras([it for it in offer.features if it.kind == "rgb"], file, sizes)


def _cameras(features: list[Any], file: PolicyFile, sizes: dict[str, tuple[int, int]]) -> Cameras:
    cameras: Cameras = {}
    names = {}
    for feature in features:
        told = feature.semantics.startswith(CAMERA) and feature.semantics.removeprefix(CAMERA)
        names[feature.name] = name = (told or feature.name.rpartition(".")[2]).removesuffix(RESIZED)
        camera = require_camera(name, file.cameras.get(name, name), list(sizes))
        (width, height), size = sizes[camera], (feature.shape[1], feature.shape[0])
        stretched = not isclose(width / height, size[0] / size[1], rel_tol=0.01)
        if stretched and not feature.semantics.endswith(RESIZED):
            raise RobotdError(
                f"its server takes {name} at {size[0]}x{size[1]}, so {width}x{height} would be "
                "stretched. Give the camera its true size in the server's robotd.toml."
            )
        cameras[feature.name] = camera, size
    require_known(file.cameras, names)
    return cameras
