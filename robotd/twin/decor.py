"""What only the cameras notice: the table's pattern, the print on the tube, and clutter."""

import colorsys
from collections.abc import Iterable

import numpy as np

from robotd.arm import Vector
from robotd.twin.variation import Variation

THINGS, TABLE = 0, 1  # MuJoCo's groups of geoms


def numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.7g}" for value in values)


def table(v: Variation) -> str:
    """Planks, and on two tables in three a plaid, of which one stripe has the tube's colour."""
    rng = np.random.default_rng(v.seed)
    sheets = [
        ((0.2, 0.12 * i), (0.9, 0.06), v.table_rgb * shade)
        for i, shade in enumerate(rng.uniform(0.85, 1.1, 11), start=-5)
    ]
    if v.seed % 3:
        colours = [_colour(rng, 0.6), _colour(rng, 0.3), v.body_rgb]
        for i in range(9):
            at_m, half_m = 0.07 * i + rng.uniform(0, 0.03), rng.uniform(0.002, 0.009)
            sheets.append(((at_m - 0.05, 0.0), (half_m, 0.4), colours[i % 2]))
            thin = i == 4
            sheets.append(
                ((0.25, at_m - 0.3), (0.35, 0.002 if thin else half_m), colours[2 * thin])
            )
    return "".join(
        f"""<geom type="plane" pos="{numbers([*at, v.table_z_m + 2e-5 * max(0, layer - 10)])}"
                  size="{numbers(size)} 1" rgba="{numbers(rgb)} 1" group="{TABLE}"/>"""
        for layer, (at, size, rgb) in enumerate(sheets)
    )


def clutter(v: Variation) -> str:
    """Beyond the arm's area, and intangible. One thing has the body's colour, one the cap's."""
    rng, things = np.random.default_rng(v.clutter_seed), ""
    for rgb in (v.body_rgb, v.cap_rgb, _colour(rng, 0.9), _colour(rng, 0.9)):
        beside = rng.uniform((0.1, 0.23), (0.4, 0.28)) * (1, int(rng.choice((-1, 1))))
        x_m, y_m = beside if rng.random() < 0.6 else rng.uniform((0.38, -0.2), (0.46, 0.2))
        size = rng.uniform((0.015, 0.006, 0.004), (0.05, 0.035, 0.02))
        things += f"""<geom type="{rng.choice(("box", "ellipsoid"))}" size="{numbers(size)}"
            pos="{x_m} {y_m} {v.table_z_m + size[2]}" euler="0 0 {rng.uniform(0, 180)}"
            rgba="{numbers(rgb)} 1"/>"""
    return things


def print_on(v: Variation, ring: Vector, crimp: Vector) -> tuple[str, str]:
    """Meshes and geoms: three bands in any colour, over up to a third of the body."""
    rng, meshes, geoms = np.random.default_rng([v.seed, 1]), "", ""
    for band in range(3):
        start = 0.12 + 0.27 * band + rng.uniform(0, 0.1)
        ends = start, start + rng.uniform(0.02, 0.11)
        points = np.array([(1 - s) * a + s * b for s in ends for a in ring for b in crimp])
        meshes += f'<mesh name="band{band}" vertex="{numbers((points * (1, 1.02, 1.04)).flat)}"/>'
        geoms += f"""<geom type="mesh" mesh="band{band}" mass="0"
                           rgba="{numbers(_colour(rng, 0.9))} 1"/>"""
    return meshes, geoms


def _colour(rng: np.random.Generator, most_saturation: float) -> Vector:
    return np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0, 0.1), (1, most_saturation, 0.95))))
