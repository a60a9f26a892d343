"""`robotd policy serve`: LeRobot's policy server, configured from a policy file."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

from robotd.extras import require
from robotd.inference.checkpoint import QUIET, Checkpoint, backbone
from robotd.inference.contract import server_config
from robotd.protocol.checked import check
from robotd.protocol.endpoints import Endpoints
from robotd.setup.policy import on_its_own
from robotd.workspace.config import AccessConfig, Workspace


def serve(workspace: Workspace, name: str, listen: str) -> NoReturn:
    """This machine needs no arm and no cameras."""
    require("remote")
    check(AccessConfig, {"tcp": listen}, "--listen")
    load, checkpoint = on_its_own(workspace, name)
    config = server_config(policy := load.policies[0].name, checkpoint, load.cameras)
    from robotd.inference.lerobot_engine import choose_device

    folder = Endpoints.of(workspace.root).folder / f"server-{policy}"
    _copy_for_this_machine(checkpoint, model := folder / "model")
    config["model"] = {"repo_or_path": str(model), "device": choose_device(checkpoint.file.device)}
    config["zenoh"] = {"listen_endpoints": [f"tcp/{listen}"]}
    path = folder / "server.json"
    path.write_text(json.dumps(config, indent=1))
    print(f"Serving {config['deployment']} at {listen}, as {path} says.", flush=True)
    module = "lerobot.scripts.lerobot_policy_server"
    command = [sys.executable, "-P", "-m", module, f"--config_path={path}"]
    os.execve(sys.executable, command, os.environ | QUIET)


def _copy_for_this_machine(checkpoint: Checkpoint, copy: Path) -> None:
    """Links, except where a file names the backbone by a folder on the trainer's computer."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir(parents=True)
    name = checkpoint.config.vlm_model_name or ""
    for file in checkpoint.folder.iterdir():
        if file.suffix == ".json" and backbone(name) != name:
            text = file.read_text("utf-8").replace(json.dumps(name), json.dumps(backbone(name)))
            (copy / file.name).write_text(text, "utf-8")
        else:
            (copy / file.name).symlink_to(file.absolute())
