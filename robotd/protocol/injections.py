"""The faults that the twin can be told to have."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from robotd.protocol import JOINTS
from robotd.protocol.checked import Checked

RigKind = Literal[
    "lost", "garbled", "late", "silence", "unplug", "power_cut", "wrap", "intruder",
    "camera_moved", "cameras_swapped",
]  # fmt: skip
ServoKind = Literal["dead", "blocked", "overload", "hot", "heat", "voltage", "current"]
CameraKind = Literal["slow", "frozen", "corrupt", "camera_gone"]
Kind = Literal[RigKind, ServoKind, CameraKind]
TWIN_CAMERAS = ("top", "wrist")
CALIBRATING = "This twin is new, so it calibrates itself first."


def targets(kind: str) -> tuple[str, ...]:
    if kind in get_args(ServoKind):
        return JOINTS
    return TWIN_CAMERAS if kind in get_args(CameraKind) else ("",)


class Injection(Checked):
    kind: Kind
    target: str = ""
    seconds: float = Field(default=2.0, ge=0.01, le=3600)

    @model_validator(mode="after")
    def _has_its_target(self) -> Self:
        if self.target not in (valid := targets(self.kind)):
            wanted = f"one of {', '.join(valid)}" if valid[0] else "none"
            raise ValueError(f"has the wrong target: {self.kind} takes {wanted}")
        return self
