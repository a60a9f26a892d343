"""The twin in lockstep: as fast as it computes, and the same for the same seed."""

from collections.abc import Callable
from contextlib import ExitStack

from robotd.arm.bus import ServoBus
from robotd.control.sidecar import Sidecar
from robotd.daemon.station import Station
from robotd.inference.link import InlineThinker
from robotd.protocol import TICK_S
from robotd.twin.cameras import NAMES, LockstepCamera, Renderer
from robotd.twin.scene import SIZE
from robotd.twin.survey import survey
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine
from robotd.twin.world import World


class LockstepStation(Station):
    sidecar = Sidecar
    lockstep = True

    def __init__(self, seed: int, stack: ExitStack) -> None:
        self.world = World(Variation.draw(seed))
        renderer = Renderer(self.world)
        stack.callback(renderer.close)
        self.rig = survey(self.world, renderer)
        self.bus = ServoBus(DirectLine(self.world.wire), self.world.calibration)
        self._cameras = {name: LockstepCamera(name, self.world, renderer) for name in NAMES}
        self.cameras = dict(self._cameras)
        self.sizes = dict.fromkeys(NAMES, SIZE)
        self.thinker = InlineThinker()
        self.put_tube_back = self.world.put_tube_back
        self._ticks = 0

    def next_tick(self, serve: Callable[[float], None]) -> tuple[float, bool]:
        serve(0.0)
        for camera in self._cameras.values():
            camera.expose(self._ticks * TICK_S)
        self._ticks += 1
        self.world.advance_to(self._ticks * TICK_S)
        return self._ticks * TICK_S, False

    def until_write(self) -> None:
        """No time passes within a tick."""
