"""Commands to the daemon, and its one kind of answer."""

from typing import Literal

from pydantic import BaseModel, Field

from robotd.protocol.checked import Checked
from robotd.protocol.frames import DriverName, Phase
from robotd.protocol.sessions import ChunkMode, Mark, Progress, RunResult, SessionSpec
from robotd.protocol.settings import Settings

MAX_COMMAND_BYTES = 64 * 1024
RESULTS_PER_REPLY = 50
ANSWER_WITHIN_S = 5.0  # then the client reports that the daemon does not answer

Op = Literal[
    "status", "stop", "resume", "set", "eval", "cancel", "home", "park", "takeover", "handback",
    "mark",
]  # fmt: skip


class Command(Checked):
    op: Op
    values: dict[str, str | float] = Field(default={}, max_length=32)  # for set
    session: SessionSpec | None = None  # for eval
    progress: Progress = Progress()  # for an eval that continues a session
    mark: Mark | None = None
    run: int | None = None  # that the mark is for; otherwise the latest
    results_from: int | None = Field(default=None, ge=0)


class SessionStatus(BaseModel):
    name: str
    active: bool
    planned: int
    counted: int
    run: int | None
    policy: str | None
    chunk_mode: ChunkMode | None
    engines: list[str]  # a sentence on each that is in use
    error: str | None
    assists: int  # how often it had to ask for the operator
    results: list[RunResult]  # from the command's `results_from` on
    runs: tuple[int, int]  # the first and last that this daemon has made, and so can mark
    blind: bool
    decided: bool  # it stops early
    stages: list[str]
    graded: bool  # by the operator


class LeaderStatus(BaseModel):
    problem: str  # why it cannot take over
    gap: list[float]  # how far each joint is from the follower's


class TableStatus(BaseModel):
    """For drawing on the overhead picture."""

    camera: str
    to_pixels: list[list[float]]  # a 3x3 homography from metres, at the tube's height
    tube_length_m: float
    tube_width_m: float


class LoopStatus(BaseModel):
    ticks: int
    rate_hz: float  # over the last second, as is the worst interval
    worst_interval_ms: float
    flagged: dict[str, int]  # frames with each flag since the start


class Status(BaseModel):
    phase: Phase
    driver: DriverName
    message: str
    needs_resume: bool
    twin: bool
    torque: bool  # on every servo
    state: list[float]
    temperature_c: list[int]
    still_s: float
    unsaved: int  # messages that the recorder has not acknowledged yet
    loop: LoopStatus
    settings: Settings
    session: SessionStatus | None
    leader: LeaderStatus | None
    table: TableStatus | None
    addresses: dict[str, str]  # of the local sockets


class Reply(BaseModel):
    status: Status | None = None
    error: str | None = None
