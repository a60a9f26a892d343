"""The form that runs take in a dataset: the base's, where they can be converted to it exactly."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotd.arm.calibration import Calibration
from robotd.datasets import CAMERA
from robotd.datasets.dataset import Dataset, Feature, Info, numbers
from robotd.datasets.units import possible_units
from robotd.datasets.video import Encoding
from robotd.datasets.writer import BOOKKEEPING
from robotd.errors import RobotdError
from robotd.protocol import JOINTS, TICK_HZ
from robotd.protocol.lerobot import ACTION, JOINT_NAMES, ROBOT_TYPE, STATE
from robotd.protocol.sessions import Units

# Ours, each with what the rows of a base without it get.
EXTRA = {
    "intervention": (Feature(dtype="bool", shape=[1], names=None), False),
    "driver": (Feature(dtype="string", shape=[1], names=None), "unknown"),
}


@dataclass(frozen=True)
class Layout:
    info: Info
    units: Units
    joints: dict[str, list[int]]  # for the state and the action: which of our joints goes where
    encodings: dict[str, Encoding]
    scaled: bool = False  # larger pictures of the same shape are scaled down to fit

    @property
    def step(self) -> int:
        """Every how many frames of a run one is taken."""
        return round(TICK_HZ / self.info.fps)

    def match(
        self, run: Path, sizes: dict[str, tuple[int, int]], aliases: dict[str, str]
    ) -> dict[str, str]:
        """For each of the dataset's videos, the run's camera that fills it."""
        matched = {}
        for key, feature in self.info.videos.items():
            name = short(key)
            if (camera := aliases.get(name, name)) not in sizes:
                raise RobotdError(
                    f"The dataset has a camera {name}, and {run} has {', '.join(sizes) or 'none'}. "
                    f"If it is one of those, say which: --camera {name}={next(iter(sizes), 'top')}"
                )
            (width, height), ours = feature.size, sizes[camera]
            shrinks = ours[0] > width and at_width(ours, width) == feature.size
            if ours != feature.size and not (shrinks and self.scaled):
                raise RobotdError(
                    f"Camera {name} is {width}x{height} in the dataset and {ours[0]}x{ours[1]} in "
                    f"{run}. Record at the dataset's size"
                    + (f", or if both show the same view, add --width {width}." if shrinks else ".")
                )
            matched[key] = camera
        if len(set(matched.values())) < len(matched):
            raise RobotdError(f"One camera of {run} would fill two videos. Correct --camera.")
        return matched


def short(key: str) -> str:
    return key.removeprefix(CAMERA)


def at_width(size: tuple[int, int], width: int | None) -> tuple[int, int]:
    """Never larger than it was. The height is even, as H.264 needs it."""
    if not width or width >= size[0]:
        return size
    return width, 2 * max(1, round(size[1] * width / size[0] / 2))


def fresh_layout(sizes: dict[str, tuple[int, int]], units: Units, codec: str) -> Layout:
    joints = Feature(dtype="float32", shape=[len(JOINTS)], names=list(JOINT_NAMES))
    features = {ACTION: joints, STATE: joints}
    for name, size in sizes.items():
        features[CAMERA + name] = Encoding.fresh(size, TICK_HZ, codec=codec).feature()
    info = Info(codebase_version="v3.0", robot_type=ROBOT_TYPE, fps=TICK_HZ, features=features)
    return _with_extras(info, units, {key: list(range(len(JOINTS))) for key in (STATE, ACTION)})


def _base_joints(base: Dataset) -> dict[str, list[int]]:
    """Refuses a base that runs cannot join, whatever its units."""
    info = base.info
    if TICK_HZ % info.fps:
        raise RobotdError(
            f"{base.root} has {info.fps:g} frames a second and runs have {TICK_HZ}. Only a rate "
            f"that divides {TICK_HZ} can be had without inventing frames. Use another base."
        )
    for key, (feature, _) in EXTRA.items():
        if (theirs := info.features.get(key, feature)).dtype != feature.dtype:
            raise RobotdError(f"{key} in {base.root} is {theirs.dtype}, not {feature.dtype}.")
    if unknown := set(info.features) - {STATE, ACTION, *info.videos, *BOOKKEEPING, *EXTRA}:
        raise RobotdError(
            f"{base.root} has {', '.join(sorted(unknown))}, for which runs have no values. Remove "
            "that with `lerobot-edit-dataset --operation.type=remove_feature`."
        )
    return {key: _order(base, key) for key in (STATE, ACTION)}


def base_layout(
    base: Dataset,
    calibration: Calibration,
    stated: Units | None,
    likely: Units | None,
) -> tuple[Layout, str]:
    """Also says how the units are known. `likely` only decides where the data cannot."""
    joints, rows = _base_joints(base), base.rows(STATE, ACTION).values()
    states, actions = (
        np.concatenate([numbers(table, key) for table in rows])[:, np.argsort(joints[key])]
        for key in (STATE, ACTION)
    )
    possible = possible_units(states, actions, calibration)
    if not possible:
        raise RobotdError(
            f"The joints in {base.root} are in neither LeRobot's degrees nor its range. Radians "
            "and the degrees of early 2025 have other zeros, so they cannot be converted exactly."
        )
    if stated and stated not in possible:
        raise RobotdError(f"The positions in {base.root} are in {possible[0]}, not in {stated}.")
    if stated or len(possible) == 1:
        units, why = stated or possible[0], "as the base is"
    elif likely:
        units, why = likely, "as the policy is; the base does not show its own. --units overrides"
    else:
        raise RobotdError(f"The units of {base.root} cannot be told. Give them with --units.")
    return _with_extras(base.info, units, joints), f"Joints are in {units}, {why}."


def _order(base: Dataset, key: str) -> list[int]:
    feature = base.info.features.get(key)
    if not feature or feature.shape != [len(JOINTS)] or not feature.dtype.startswith("float"):
        raise RobotdError(f"{base.root} has no {key} of {len(JOINTS)} joints, as an SO-101 gives.")
    listed = feature.names.get("motors") if isinstance(feature.names, dict) else feature.names
    names = [str(name).removesuffix(".pos") for name in listed or ()]
    if any(name.startswith("main_") for name in names):
        raise RobotdError(
            f"{base.root} was recorded with LeRobot's calibration of early 2025, whose degrees "
            "have other zeros, so runs cannot be converted to it exactly. Record a new base."
        )
    return [JOINTS.index(name) for name in (names if set(names) == set(JOINTS) else JOINTS)]


def _with_extras(info: Info, units: Units, joints: dict[str, list[int]]) -> Layout:
    features = info.features | {key: feature for key, (feature, _) in EXTRA.items()}
    encodings = {key: Encoding.of(feature, info.fps) for key, feature in info.videos.items()}
    return Layout(info.model_copy(update={"features": features}), units, joints, encodings)
