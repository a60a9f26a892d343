"""The frames and events that are published and recorded."""

from typing import Any, Literal

from pydantic import BaseModel

from robotd.protocol.sessions import ChunkMode, PolicySpec, SessionSpec
from robotd.protocol.settings import Settings

DriverName = Literal["policy", "expert", "human", "system"]
Phase = Literal[
    "idle", "loading", "reset", "looking", "operator", "policy", "rescue", "cooling", "errand",
    "parking", "off", "stopped", "fault", "arranging", "human", "grading",
]  # fmt: skip


class Frame(BaseModel):
    """One tick. Joints are in LeRobot's order and degrees, the gripper from 0 to 100."""

    seq: int
    t: float
    driver: DriverName
    phase: Phase
    run: int | None
    state: list[float]
    action: list[float]
    requested: list[float | None]  # None where the driver asked for something non-finite
    load: list[float]
    flags: list[str]
    still_s: float
    tube: tuple[float, float, float] | None  # x and y in metres, heading of the cap in degrees
    cameras: dict[str, float]  # the age of each picture in seconds, in the order of the parts
    aim: tuple[float, float] | None = None  # where on the tube the expert would grasp, in metres


class Event(BaseModel):
    seq: int
    t: float
    kind: str
    data: dict[str, Any]


STOCK = "lerobot"


class Engine(BaseModel):
    """What runs a policy."""

    name: str = STOCK
    speedup: float | None = None  # over stock, when it was chosen
    errors: dict[str, float] = {}  # from stock in float32
    note: str = ""  # why nothing faster does

    def told(self) -> str:
        gain = f", {self.speedup:.1f} times as fast as stock" if self.speedup else ""
        return f"Engine: {self.name}{gain}. {self.note}".strip()


class Training(BaseModel):
    """As far as a checkpoint's files tell, and those of the local ones that it started from."""

    steps: int
    samples: int  # steps times their batch size
    relative: bool = False  # its actions count from the state
    renamed: bool = False  # its cameras were given the names of its base model's
    recipe: str | None = None  # its train_config.json, unless that came from the Hub


def expiry_s(latency_s: float) -> float:
    """A chunk that takes longer never moves the arm. It may queue behind the last run's request."""
    return 1.0 + 3 * latency_s


class PolicyInfo(BaseModel):
    """What the inference worker found out about a loaded policy."""

    kind: str
    device: str
    history: int  # observations per chunk
    chunk_steps: int
    execute_steps: int
    latency_s: float
    engine: Engine | None = None
    training: Training | None = None
    versions: dict[str, str] = {}


class RunHeader(BaseModel):
    """Everything needed to read a run without its workspace."""

    format: Literal[1] = 1
    t: float
    robotd: str
    twin: bool
    lockstep: bool
    run: int
    session: SessionSpec
    policy: PolicySpec
    inference: PolicyInfo
    chunk_mode: ChunkMode
    settings: Settings
    calibration: dict[str, Any]
    table: dict[str, Any] | None
    skill: str | None = None  # a user's own, with a hash of its file
