"""The SO-101: its bus, calibration, geometry and limits."""

import numpy as np
from numpy.typing import NDArray

# Five joints in LeRobot's degrees, then the gripper from 0 (closed) to 100.
type Pose = NDArray[np.float64]
type Vector = NDArray[np.float64]

PAN, LIFT, ELBOW, WRIST, ROLL, GRIPPER = range(6)
