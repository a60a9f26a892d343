"""What a session is asked to do, and what each of its runs came to."""

from typing import Literal
from unicodedata import normalize

from pydantic import BaseModel, Field, field_validator

from robotd.protocol.checked import Checked, Name

Outcome = Literal["success", "empty_grip", "stall", "timeout", "fault", "aborted"]
Units = Literal["degrees", "range"]
ChunkMode = Literal["overlap", "sequential"]

PRACTICE = "practice"
FAILURES: tuple[Outcome, ...] = ("empty_grip", "stall", "timeout")
COUNTED: tuple[Outcome, ...] = ("success", *FAILURES)


class PolicyFile(Checked):
    """`policies/NAME.toml`."""

    version: Literal[1] = 1
    checkpoint: str = Field(min_length=1)
    task: str = Field(min_length=1, max_length=2000)
    units: Units
    cameras: dict[str, Name] = Field(default={})  # the checkpoint's name -> the workspace's
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"

    @field_validator("units", "device", mode="before")
    @classmethod
    def _in_any_case(cls, word: object) -> object:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("task")
    @classmethod
    def _as_typed(cls, task: str) -> str:
        """Pasted text looks the same, but would give the model other tokens."""
        return normalize("NFC", task).replace("\N{NO-BREAK SPACE}", " ")


class PolicySpec(Checked):
    name: Name
    file: PolicyFile | None = None  # the built-in practice policy has none

    @property
    def scripted(self) -> bool:
        return self.file is None


class SessionSpec(Checked):
    name: Name
    policies: list[PolicySpec] = Field(min_length=1, max_length=16)
    runs: int = Field(ge=1, le=10_000)  # for each policy
    seed: int = Field(default=0, ge=0)
    timeout_s: float = Field(default=30.0, ge=1, le=600)
    rescue: bool = True
    attended: bool = False  # someone is at a terminal to reset the scene

    @field_validator("policies")
    @classmethod
    def _each_once(cls, policies: list[PolicySpec]) -> list[PolicySpec]:
        if len({policy.name for policy in policies}) < len(policies):
            raise ValueError("names one policy twice")
        return policies


class Progress(Checked):
    """How far a session had come when it was interrupted."""

    last_run: int = Field(default=0, ge=0)
    counted: dict[Name, int] = Field(default={}, max_length=16)  # runs of each policy
    home: tuple[float, float, float, float, float, float] | None = None  # where its runs began
    chunk_mode: ChunkMode | None = None


class RunResult(BaseModel):
    run: int
    policy: str
    scripted: bool
    twin: bool
    outcome: Outcome
    finished_by: Literal["policy", "expert", "human"] | None
    seconds: float  # of policy driving, without waits for inference
    hover_s: float
    score: float | None  # grade v2; only a success has one
    waited_s: float
    rescue_s: float | None = None  # handover to the tube 5 cm up
    tries: int = 0
    interrupted: bool = False  # by a fault or a stop; the expert is not to blame
    recovered: bool = False  # the daemon died before the recording's end
    reason: str = ""  # of a fault, an abort or a failed rescue
