"""Smooth paths through via-points."""

from dataclasses import dataclass

import numpy as np

from robotd.arm import GRIPPER, ROLL, Pose, Vector
from robotd.arm.geometry import Geometry
from robotd.protocol import TICK_S

TRAVEL_M_S = 0.2
JOINT_SPEED = np.array([90.0, 90.0, 90.0, 110.0, 130.0, 80.0])  # well inside the limiter's
BLEND_TICKS = 11
_KERNEL = np.hanning(BLEND_TICKS + 2)[1:-1] / np.hanning(BLEND_TICKS + 2).sum()


@dataclass(frozen=True)
class Via:
    pose: Pose
    speed_m_s: float = TRAVEL_M_S  # of the tool on its way here


def path(geometry: Geometry, start: Pose, vias: list[Via], pace: float = 1.0) -> Vector:
    """A pose for each tick. It starts and ends at rest and rounds each corner without stopping."""
    poses = np.array([start, *(via.pose for via in vias)])
    tool = np.array([geometry.tool(pose).position for pose in poses])
    by_tool = np.linalg.norm(np.diff(tool, axis=0), axis=1) / [via.speed_m_s for via in vias]
    by_joints = (np.abs(np.diff(poses, axis=0)) / JOINT_SPEED).max(axis=1)
    arrivals = np.cumsum([0, *np.maximum(by_tool, by_joints) / pace + 1e-9])
    ticks = np.arange(2 - BLEND_TICKS, np.ceil(arrivals[-1] / TICK_S) + BLEND_TICKS)
    straight = [np.interp(ticks * TICK_S, arrivals, joint) for joint in poses.T]
    return np.array([np.convolve(joint, _KERNEL, "valid") for joint in straight]).T


def moved(geometry: Geometry, pose: Pose, shift_m: Vector | tuple[float, ...]) -> Pose | None:
    """`pose` with its tool shifted, unless that takes the arm to a quite different shape."""
    target = geometry.tool(pose).position + shift_m
    found = geometry.reach(target, geometry.pitch(pose), pose)
    return found if found is not None and np.abs(found - pose)[:ROLL].max() < 60 else None


def at_height(geometry: Geometry, pose: Pose, height_m: float) -> Pose | None:
    return moved(geometry, pose, (0, 0, height_m - geometry.height_m(pose)))


def raised(geometry: Geometry, pose: Pose, height_m: float, speed_m_s: float) -> list[Via]:
    """The via-point straight above `pose`, if that is lower than `height_m`."""
    above = at_height(geometry, pose, height_m) if geometry.height_m(pose) < height_m else None
    return [] if above is None else [Via(above, speed_m_s)]


def with_gripper(pose: Pose, gripper: float) -> Pose:
    return np.append(pose[:GRIPPER], gripper)
