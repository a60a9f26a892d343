"""The tube: what it looks like, and where it lies."""

from dataclasses import dataclass
from math import cos, degrees, sin
from typing import Annotated

import numpy as np
from pydantic import Field

from robotd.arm import Vector
from robotd.protocol.checked import Checked

Level = Annotated[float, Field(ge=0, le=255)]


class TubeLook(Checked):
    """As seen from above. Colours are the overhead camera's, as BGR."""

    length_m: float = Field(ge=0.05, le=0.25)
    cap_length_m: float = Field(ge=0.005, le=0.045)
    cap_width_m: float = Field(ge=0.005, le=0.05)
    diameter_m: float = Field(ge=0.01, le=0.045)
    crimp_width_m: float = Field(ge=0.01, le=0.07)
    body_bgr: tuple[Level, Level, Level]
    cap_bgr: tuple[Level, Level, Level]

    @property
    def shoulder_m(self) -> float:
        """Where the body meets the cap, from the middle."""
        return self.length_m / 2 - self.cap_length_m

    @property
    def height_m(self) -> float:
        """Of the plane above the table in which its outline is seen."""
        return 0.4 * self.diameter_m

    def width_m(self, along_m: float) -> float:
        if along_m > self.shoulder_m:
            return self.cap_width_m
        ends = [-self.length_m / 2, self.shoulder_m]
        return float(np.interp(along_m, ends, [self.crimp_width_m, self.diameter_m]))


@dataclass(frozen=True)
class TubePose:
    x_m: float  # of its middle
    y_m: float
    heading: float  # radians, toward the cap

    @property
    def axis(self) -> Vector:
        return np.array([cos(self.heading), sin(self.heading)])

    def shown(self) -> tuple[float, float, float]:
        """As frames and results give it."""
        return round(self.x_m, 4), round(self.y_m, 4), round(degrees(self.heading), 2)

    def point(self, along_m: float, left_m: float = 0.0) -> Vector:
        x, y = self.axis
        return np.array([self.x_m + along_m * x - left_m * y, self.y_m + along_m * y + left_m * x])


@dataclass(frozen=True)
class Sight:
    t: float  # of the picture
    tube: TubePose | None = None
    clear: bool = False  # nearly all of it was in view; otherwise followed from an earlier sight
    doubt: str = ""  # why it is not clear
    swapped: bool = False  # another camera has the overhead view
