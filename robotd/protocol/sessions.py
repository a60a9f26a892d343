"""What a session is asked to do, and what each of its runs came to."""

from typing import Annotated, Literal, Self
from unicodedata import normalize

from pydantic import BaseModel, Field, StringConstraints, field_validator, model_validator

from robotd.protocol.checked import Address, Checked, Name
from robotd.protocol.settings import Settings

Outcome = Literal["success", "empty_grip", "stall", "timeout", "failure", "fault", "aborted"]
Finisher = Literal["policy", "expert", "human"]
Units = Literal["degrees", "range"]
ChunkMode = Literal["overlap", "sequential"]

Stage = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]

PRACTICE, EXPERT, HIDDEN = "practice", "expert", "hidden"
FAILURES: tuple[Outcome, ...] = ("empty_grip", "stall", "timeout", "failure")
COUNTED: tuple[Outcome, ...] = ("success", *FAILURES)
VERDICTS = (*COUNTED, "none", "void", "rescued", "unrescued")  # a stage's name is one too
TUBE_STAGES = ("reach", "grasp", "lift", "hold")
MOST_RUNS = 50_000  # in a session; its record has to fit into a command


def score(seconds: float, hover_s: float) -> float:
    """Grade v2 of a success."""
    return round(max(0.0, 1 - 0.01 * seconds - 0.05 * hover_s), 4)


def word(text: str) -> str:
    """As verdicts and stages are compared."""
    return normalize("NFKC", text).strip().casefold()


class PolicyFile(Checked):
    """`policies/NAME.toml`."""

    version: Literal[1] = 1
    checkpoint: str = ""
    server: Address | None = None  # of a `lerobot-policy-server`, which then runs it
    deployment: Name | None = None  # its name there, if that is another
    task: str = Field(min_length=1, max_length=2000)
    units: Units
    fps: float | None = Field(default=None, ge=1, le=240)  # of its training data, if not 30
    cameras: dict[str, Name] = Field(default={})  # the checkpoint's name -> the workspace's
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    engine: Literal["auto", "lerobot"] = "auto"

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if not (self.checkpoint or self.server):
            raise ValueError("needs a checkpoint, or a server")
        return self

    @field_validator("units", "device", "engine", mode="before")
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
    file: PolicyFile | None = None  # the built-in ones have none
    expert: bool = False  # it drives alone, from the start
    settings: dict[str, float] = Field(default={}, max_length=8)  # for its runs only

    @property
    def scripted(self) -> bool:
        return self.file is None

    def applied(self, settings: Settings) -> Settings:
        return settings.changed(self.settings) if self.settings else settings


class SessionSpec(Checked):
    name: Name
    policies: list[PolicySpec] = Field(min_length=1, max_length=16)
    runs: int = Field(ge=1, le=10_000)  # for each policy
    seed: int = Field(default=0, ge=0)
    order_seed: int | None = Field(default=None, ge=1)  # instead of `seed`, for who drives when
    timeout_s: float = Field(default=30.0, ge=1, le=600)
    rescue: bool = True
    attended: bool = False  # someone is there to reset the scene
    blind: bool = False  # the policies' names are withheld while it runs
    stop_at: float | None = Field(default=None, gt=1)  # the evidence that ends it early
    stages: list[Stage] = Field(default=[], max_length=9)  # of another task; the operator grades

    @field_validator("policies")
    @classmethod
    def _each_once(cls, policies: list[PolicySpec]) -> list[PolicySpec]:
        if len({policy.name for policy in policies}) < len(policies):
            raise ValueError("names one policy twice")
        return policies

    @field_validator("stages")
    @classmethod
    def _told_apart(cls, stages: list[str]) -> list[str]:
        words = [word(stage) for stage in stages]
        if len(set(words)) < len(words):
            raise ValueError("names one stage twice")
        for each in words:
            if each in VERDICTS or each.isdecimal() or not each.isprintable():
                raise ValueError(f"cannot have the name {each!r}. Choose another")
        return stages

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.runs * len(self.policies) > MOST_RUNS:
            raise ValueError(f"asks for more than {MOST_RUNS} runs in all")
        if self.stop_at and len(self.policies) != 2:
            raise ValueError("can stop early only with exactly two policies")
        if self.stages and self.rescue:
            raise ValueError("has stages of its own, and the expert knows only the tube")
        if any(policy.expert for policy in self.policies) and not self.rescue:
            raise ValueError("runs the expert, so it cannot do without rescues or name stages")
        return self


class Progress(Checked):
    """How far a session had come when it was interrupted."""

    last_run: int = Field(default=0, ge=0)
    # For each policy, a character a round: 1 a success, 0 a failure, - no counted run yet.
    record: dict[Name, Annotated[str, Field(pattern="^[01-]*$")]] = Field(default={}, max_length=16)
    home: tuple[float, float, float, float, float, float] | None = None  # where its runs began
    chunk_mode: ChunkMode | None = None


class Mark(Checked):
    """The operator's word on a run."""

    version: Literal[1] = 1
    verdict: Stage
    note: str = Field(default="", max_length=1000)
    at: float = Field(default=0.0, ge=0, le=1e10)  # Unix time
    blind: bool = False  # the policy's name was still withheld


class Original(BaseModel):
    outcome: Outcome
    finished_by: Finisher | None


class RunResult(BaseModel):
    run: int
    policy: str
    scripted: bool
    twin: bool
    outcome: Outcome
    finished_by: Finisher | None
    seconds: float  # of policy driving, without waits for inference
    hover_s: float
    score: float | None  # grade v2; only a success has one
    waited_s: float
    rescue_s: float | None = None  # handover to the tube 5 cm up
    tries: int = 0
    interrupted: bool = False  # by a fault or a stop; the expert is not to blame
    recovered: bool = False  # the daemon died before the recording's end
    reason: str = ""  # of a fault, an abort or a failed rescue
    round: int | None = None  # the runs of one round have the tube at the same pose
    tube: tuple[float, float, float] | None = None  # as in a frame, at the start
    stages: dict[str, bool] = {}  # in order, and whether the policy got there
    closed: bool | None = None  # the policy told the jaws to close at some time
    corrected: bool = False  # a person drove
    marks: list[Mark] = []
    original: Original | None = None  # the judge's verdict on a marked run, if it gave one

    def hidden(self) -> Self:
        return self.model_copy(update={"policy": HIDDEN, "scripted": False})
