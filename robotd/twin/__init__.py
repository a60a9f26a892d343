"""A simulated SO-101 with its table, tube and cameras. The daemon sees only its bus and pixels."""

import ctypes.util
import os
import sys

# MuJoCo picks its GL library on import. The software renderer needs no screen, and it gives the
# same pixels for the same seed on any graphics card.
if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "osmesa" if ctypes.util.find_library("OSMesa") else "egl")
os.environ.setdefault("LP_NUM_THREADS", "0")  # at this size its threads only crowd the tick
