"""What a policy server is told about this rig, and whether what one offers fits it."""

from math import isclose
from typing import Any

from robotd.errors import RobotdError
from robotd.inference.checkpoint import ACTION, STATE, Checkpoint, require_camera
from robotd.inference.feeding import Cameras
from robotd.protocol import JOINTS, TICK_HZ, TICK_S
from robotd.protocol.sessions import PolicyFile

NAMES = tuple(f"{joint}.pos" for joint in JOINTS)
CAMERA = "robotd camera "
UNIT_WORDS = {"degrees": ("deg",), "range": ("range", "m100")}


def server_config(name: str, checkpoint: Checkpoint, sizes: dict[str, tuple[int, int]]) -> Any:
    """For `lerobot-policy-server`, which takes pictures under the model's own keys."""
    file = checkpoint.file
    joints = {"shape": [6], "dtype": "float32", "names": NAMES, "semantics": file.units}
    features: list[dict[str, object]] = [{"name": STATE, **joints}]
    for key, (camera, size) in checkpoint.cameras.items():
        shape = [*reversed(size or sizes[camera]), 3]
        picture = {"shape": shape, "dtype": "uint8", "kind": "rgb", "semantics": CAMERA + camera}
        features.append({"name": checkpoint.renames.get(key, key), **picture})
    execution: dict[str, object] = {
        "action_fps": TICK_HZ,
        "action_deadline_s": 60,  # the daemon has its own, from the warm-up
        "idle_timeout_s": 1,
    }
    if checkpoint.config.type == "smolvla":
        execution |= {"supported_modes": ["chunk", "rtc_guided"], "rtc": {"execution_horizon": 15}}
    return {
        "deployment": file.deployment or name,
        "model": {"repo_or_path": str(checkpoint.folder)},
        "execution": execution,
        "semantics": f"so101-{file.units}",
        "robot_type": "so_follower",
        "features": features,
        "action_feature": {"name": ACTION, **joints},
    }


def fit(offer: Any, semantics: str, file: PolicyFile, have: list[str]) -> Cameras:
    if not isclose(offer.action_interval, TICK_S, rel_tol=1e-3):
        rate = f"{1 / offer.action_interval:g} actions a second"
        raise RobotdError(f"its server makes {rate}. Set execution.action_fps there to {TICK_HZ}.")
    said = f"{semantics} {offer.action_feature.semantics}".lower()
    named = [units for units, words in UNIT_WORDS.items() if any(word in said for word in words)]
    if named and file.units not in named:
        raise RobotdError(f'its file says units = "{file.units}", and its server says {named[0]}.')
    cameras: Cameras = {}
    for feature in (*offer.features, offer.action_feature):
        if feature.kind == "rgb":
            name = feature.name.rpartition(".")[2]
            hint = feature.semantics.startswith(CAMERA) and feature.semantics.removeprefix(CAMERA)
            camera = require_camera(name, file.cameras.get(name, hint or name), have)
            cameras[feature.name] = camera, (feature.shape[1], feature.shape[0])
        elif feature.name not in (STATE, ACTION) or feature.shape != (len(JOINTS),):
            raise RobotdError(f"its server has {feature.name} {feature.shape}, not one SO-101's.")
        elif feature.names and tuple(n.removesuffix(".pos") for n in feature.names) != (*JOINTS,):
            raise RobotdError(f"its server's joints are {', '.join(feature.names)}, not the arm's.")
    return cameras
