"""Does at the twin's table what the calibration asks, about as exactly as a person would."""

from collections.abc import Callable
from math import atan2, pi

import numpy as np

from robotd.arm import kinematics
from robotd.survey.stage import Favour
from robotd.twin.world import REST_DEG, World
from robotd.vision.tube import TubePose

HOME_DEG = (0.0, -94.0, 30.0, 90.0, 0.0, 10.0)  # CAD angles; clear of the camera's view
AWAY = TubePose(-0.5, 0.5, 0.0)


class Helper:
    def __init__(self, world: World, tell: Callable[[str], None] = lambda _: None) -> None:
        self._world, self.tell = world, tell
        self._between = np.random.default_rng([world.variation.seed, 3]).uniform

    def ask(self, favour: Favour, meanwhile: Callable[[], None] | None = None) -> None:
        world, v, between = self._world, self._world.variation, self._between
        roll_deg = v.joint_zero_deg[4]  # nobody turns the wrist
        if favour == "touch":
            tip_m = between((0.17, -0.03, 0.003), (0.23, 0.03, 0.009)) + np.array(
                [0, 0, v.table_z_m]
            )
            angles = kinematics.inverse(tip_m, between(1.3, 1.6), np.radians(roll_deg))
            assert angles is not None
            world.pose_by_hand([*np.degrees(angles), -9.0])
        elif favour in ("home", "park"):
            pose_deg = HOME_DEG if favour == "home" else REST_DEG
            world.pose_by_hand([*pose_deg[:4], roll_deg, pose_deg[5]])
            world.place_tube(AWAY)
        elif favour == "tube":
            tool = world.data.site("tool")
            opening = tool.xmat.reshape(3, 3)[:, 2]
            x_m, y_m, _ = tool.xpos + opening * (0.62 * v.tube_diameter_m + between(0.001, 0.005))
            heading = atan2(-opening[0], opening[1]) + between(-0.1, 0.1) + pi * (v.seed % 2)
            x_m, y_m = TubePose(x_m, y_m, heading).point(-between(0.1, 0.22) * v.tube_length_m)
            world.place_tube(TubePose(x_m, y_m, heading))
