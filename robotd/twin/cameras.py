"""The twin's two cameras."""

import threading
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import mujoco
import numpy as np

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.twin.decor import TABLE, THINGS
from robotd.twin.scene import SIZE
from robotd.twin.world import World
from robotd.vision.pictures import Pixels, encode

EVERYTHING = mujoco.mjtCatBit.mjCAT_ALL
NOISE_ROWS = 97  # each picture takes its noise from another offset into one field


class Renderer:
    """Belongs to the thread that made it, as its GL context does."""

    def __init__(self, world: World) -> None:
        self._model, self._data = world.model, mujoco.MjData(world.model)
        width, height = SIZE
        try:
            from OpenGL import GL  # after MuJoCo, which chooses its platform

            self._gl = mujoco.GLContext(width, height)
            self._gl.make_current()
            self._buffers = mujoco.MjrContext(world.model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except Exception as error:  # each GL library fails in its own way
            raise RobotdError(
                f"The twin cannot render ({error}). Install a software GL library: "
                "`sudo apt-get install libosmesa6`."
            ) from None
        self._scene = mujoco.MjvScene(world.model, maxgeom=200)
        # As the buffer has them. MuJoCo asks for RGB, which Mesa takes eight times as long to give.
        self._read = partial(GL.glReadPixels, 0, 0, *SIZE, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
        self._rgba = np.empty((height, width, 4), np.uint8)
        self._shadows = world.variation.shadows
        self._tables: dict[bytes, Pixels] = {}
        rng = np.random.default_rng(world.variation.seed)
        noise = rng.standard_normal((height + NOISE_ROWS, width, 3), np.float32)
        levels = (noise * world.variation.noise).round()
        # As two unsigned fields, which OpenCV applies ten times as fast as one signed.
        self._noise = [part.clip(0).astype(np.uint8) for part in (levels, -levels)]

    def render(self, camera: str, qpos: Vector, t: float) -> Pixels:
        self._data.qpos = qpos
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        if self._model.camera(camera).bodyid[0] or self._shadows:
            pixels = self._draw(camera, THINGS, TABLE)
        else:  # most of the work is the table, and to a fixed camera that stays the same
            view = self._data.camera(camera)
            if (pose := view.xpos.tobytes() + view.xmat.tobytes()) not in self._tables:
                self._tables = {pose: self._draw(camera, TABLE)}
            things = self._draw(camera, THINGS)
            drawn = cv2.cvtColor(things, cv2.COLOR_BGR2GRAY)  # nothing that is lit is quite black
            pixels = np.asarray(cv2.copyTo(things, drawn, self._tables[pose].copy()), np.uint8)
        up, down = (part[round(t * 1000) % NOISE_ROWS :][: SIZE[1]] for part in self._noise)
        return np.asarray(cv2.subtract(cv2.add(pixels, up, pixels), down, pixels), np.uint8)

    def close(self) -> None:
        self._gl.make_current()
        self._buffers.free()
        self._gl.free()

    def _draw(self, camera: str, *groups: int) -> Pixels:
        shown = mujoco.MjvOption()
        shown.geomgroup = [group in groups for group in range(len(shown.geomgroup))]
        eye, scene = mujoco.MjvCamera(), self._scene
        eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self._model.camera(camera).id
        mujoco.mjv_updateScene(self._model, self._data, shown, None, eye, EVERYTHING, scene)
        self._gl.make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._buffers)
        mujoco.mjr_render(mujoco.MjrRect(0, 0, *SIZE), scene, self._buffers)
        self._read(self._rgba)
        pixels = cv2.cvtColor(self._rgba, cv2.COLOR_RGBA2BGR)
        return np.asarray(cv2.flip(pixels, 0, pixels), np.uint8)


class Renderers(threading.local):
    """One for each thread that renders."""

    def __init__(self, world: World) -> None:
        self.own = Renderer(world)

    def close(self) -> None:
        """The calling thread's."""
        self.own.close()


@dataclass(frozen=True)
class Exposure:
    """A picture that is rendered only if someone looks at it."""

    renderers: Renderers
    camera: str
    qpos: Vector
    t: float

    @cached_property
    def jpeg(self) -> bytes:
        return encode(self.renderers.own.render(self.camera, self.qpos, self.t))


class LockstepCamera:
    """Shows the world one tick late, as a real camera does."""

    problem = ""

    def __init__(self, name: str, world: World, renderers: Renderers) -> None:
        self._name, self._world, self._renderers = name, world, renderers
        self.expose(0.0)

    def expose(self, t: float) -> None:
        self._latest = Exposure(self._renderers, self._name, self._world.data.qpos.copy(), t)

    def latest(self) -> Exposure:
        return self._latest
