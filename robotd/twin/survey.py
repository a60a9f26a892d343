"""The twin's own table calibration: its true dimensions, and the colours its camera sees."""

from math import degrees, radians, tan

import numpy as np

from robotd.arm import ELBOW, GRIPPER, LIFT, Vector
from robotd.arm.geometry import Mounting
from robotd.arm.kinematics import JAW_CLOSED_RAD
from robotd.twin.cameras import Renderer
from robotd.twin.scene import FOVY_DEG, SIZE
from robotd.twin.variation import AREA_X_M, AREA_Y_M
from robotd.twin.world import REST_DEG, World
from robotd.vision.table_view import CameraMap
from robotd.vision.tube import TubeLook
from robotd.workspace.rig import Area, Rig

HOME_DEG = (0.0, -94.0, 30.0, 90.0, 0.0, 10.0)  # CAD angles; clear of the camera's view


def survey(world: World, renderer: Renderer) -> Rig:
    v, projection = world.variation, _projection(world)
    qpos = world.data.qpos.copy()
    qpos[world.model.joint("shoulder_pan").qposadr] = radians(100)  # the arm out of the way
    pixels = renderer.render("top", qpos, 0.0)

    def colour(along_m: float) -> tuple[float, float, float]:
        point = world.tube_pose().point(along_m)
        column, row, depth = projection @ (*point, v.table_z_m + 0.6 * v.tube_diameter_m, 1)
        column, row = round(column / depth), round(row / depth)
        patch = pixels[row - 4 : row + 5, column - 4 : column + 5]
        blue, green, red = np.median(patch, axis=(0, 1)).tolist()
        return blue, green, red

    # Gravity keeps the pitch joints against one side of their backlash.
    zero_deg = v.joint_zero_deg.copy()
    zero_deg[[LIFT, ELBOW]] += v.play_deg[[LIFT, ELBOW]] / 2
    closed = world.pose_at((*REST_DEG[:GRIPPER], degrees(JAW_CLOSED_RAD)))[GRIPPER]
    return Rig.model_validate(
        {
            "servos": world.calibration,
            "mounting": Mounting(
                joint_zero_deg=zero_deg.tolist(), table_z_m=v.table_z_m, gripper_closed=closed
            ),
            "camera": CameraMap(name="top", size=SIZE, projection=projection.tolist()),
            "tube": TubeLook(
                length_m=v.tube_length_m,
                cap_length_m=v.cap_length_m,
                cap_width_m=v.cap_width_m,
                diameter_m=v.tube_diameter_m,
                crimp_width_m=v.crimp_width_m,
                body_bgr=colour(0.0),
                cap_bgr=colour((v.tube_length_m - v.cap_length_m) / 2),
            ),
            "area": Area(x_m=AREA_X_M, y_m=AREA_Y_M),
            "home": world.pose_at(HOME_DEG).tolist(),
            "park": world.pose_at(REST_DEG).tolist(),
        }
    )


def _projection(world: World) -> Vector:
    camera = world.data.camera("top")
    focal = SIZE[1] / 2 / tan(radians(FOVY_DEG) / 2)
    lens = np.array([(focal, 0, (SIZE[0] - 1) / 2), (0, focal, (SIZE[1] - 1) / 2), (0, 0, 1)])
    turn = np.diag([1, -1, -1]) @ camera.xmat.reshape(3, 3).T  # MuJoCo's cameras look along -z
    projection: Vector = lens @ np.column_stack([turn, -turn @ camera.xpos])
    return projection
