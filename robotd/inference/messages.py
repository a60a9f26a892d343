"""What the control process and the inference worker say to each other. Joints are in degrees."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from robotd.arm.calibration import Calibration
from robotd.protocol.frames import PolicyInfo
from robotd.protocol.sessions import PolicySpec
from robotd.workspace.rig import Rig


class Load(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    workspace: Path
    policies: list[PolicySpec]
    seed: int
    cameras: dict[str, tuple[int, int]]  # width and height
    calibration: Calibration
    rig: Rig | None
    jpegs: dict[str, bytes] = {}  # what the cameras show, to check a fast path on
    lockstep: bool = False  # the tick waits for the policy, which then need not give way to it
    patience_s: float = 0.0  # with a server that does not answer


class Request(BaseModel):
    """Followed by one JPEG for each camera of each state, oldest first."""

    policy: str
    handover: int
    run: int = 0  # its number in the session, which seeds the policy
    tick: int
    played: int  # actions played in this run so far
    delay: int  # actions of the last chunk that will play while this one is computed
    states: list[list[float]]
    cameras: list[str]


class Chunk(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    handover: int
    tick: int
    actions: list[tuple[float, float, float, float, float, float]]


class Answer(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    loaded: dict[str, PolicyInfo] | None = None
    chunk: Chunk | None = None
    problem: str | None = None
