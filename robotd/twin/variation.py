"""Everything that differs from one twin to the next, drawn from a seed."""

import colorsys
from dataclasses import dataclass, replace

import numpy as np

from robotd.arm import Vector
from robotd.vision.tube import TubePose
from robotd.workspace.rig import USUAL_AREA as AREA


@dataclass(frozen=True)
class Variation:
    seed: int
    joint_zero_deg: Vector
    play_deg: Vector  # the whole of each joint's backlash
    middle_ticks: list[int]
    homing_offsets: list[int]
    camera_m: Vector
    camera_tilt_deg: Vector
    light_direction: Vector
    light_rgb: Vector
    table_z_m: float
    table_rgb: Vector
    arm_rgb: Vector
    tube_length_m: float
    tube_diameter_m: float
    tube_mass_kg: float
    tube_friction: float
    body_rgb: Vector
    cap_rgb: Vector
    tube: TubePose
    noise: float  # standard deviation, in grey levels
    tube_stiffness_n_m: float
    tube_creep_s: float
    clutter_seed: int
    shadows: bool = False  # they double the time that a picture takes

    @classmethod
    def draw(cls, seed: int) -> "Variation":
        rng = np.random.default_rng(seed)
        between = rng.uniform

        def colour(hue: float, saturation: float, value: float) -> Vector:
            return np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value))

        hue, warmth = between(0, 1), between(-0.12, 0.12)
        return cls(
            seed=seed,
            joint_zero_deg=between(-3, 3, 5),
            play_deg=between(0.5, 1.3, 5),
            middle_ticks=rng.integers(1990, 2100, 6).tolist(),
            homing_offsets=rng.integers(-1900, 1900, 6).tolist(),
            camera_m=between((0.24, -0.04, 0.55), (0.32, 0.04, 0.65)),
            camera_tilt_deg=between((-4, 0, -10), (4, 8, 10)),
            light_direction=between((-0.6, -0.6, -1), (0.6, 0.6, -1)),
            light_rgb=between(0.6, 1.05) * np.array([1 + warmth, 1, 1 - warmth]),
            table_z_m=between(-0.006, 0.0),
            table_rgb=colour(between(0.05, 0.13), between(0, 0.3), between(0.4, 0.85)),
            arm_rgb=colour(between(0, 1), between(0, 0.8), between(0.3, 0.9)),
            tube_length_m=between(0.10, 0.13),
            tube_diameter_m=between(0.022, 0.03),
            tube_mass_kg=between(0.04, 0.07),
            tube_friction=between(0.35, 0.5),
            body_rgb=colour(hue, between(0.65, 0.9), between(0.6, 0.9)),
            cap_rgb=colour(hue + between(0.25, 0.75), between(0.65, 0.9), between(0.6, 0.9)),
            tube=TubePose(between(*AREA.x_m), between(*AREA.y_m), between(-np.pi, np.pi)),
            noise=between(1, 4),
            tube_stiffness_n_m=between(600, 2000),
            tube_creep_s=between(0.3, 1.5),
            clutter_seed=int(rng.integers(2**31)),
        )

    @classmethod
    def for_benchmarks(cls, seed: int) -> "Variation":
        return replace(cls.draw(seed), shadows=bool(seed % 2))

    def another_day(self, day: int) -> "Variation":
        """The same rig with other things around it, in any light from daylight to a lamp's."""
        rng = np.random.default_rng([self.seed, day, 2])
        warmth = rng.uniform(-0.15, 0.3)
        return replace(
            self,
            light_direction=rng.uniform((-0.6, -0.6, -1), (0.6, 0.6, -1)),
            light_rgb=rng.uniform(0.45, 0.95) * np.array([1 + warmth, 1, 1 - warmth]),
            clutter_seed=int(rng.integers(2**31)),
        )

    @property
    def cap_length_m(self) -> float:
        return 0.16 * self.tube_length_m

    @property
    def cap_width_m(self) -> float:
        return 0.85 * self.tube_diameter_m

    @property
    def crimp_width_m(self) -> float:
        return 1.5 * self.tube_diameter_m
