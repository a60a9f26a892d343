"""The twin in lockstep: as fast as it computes, and the same for the same seed."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from robotd.arm.bus import ServoBus
from robotd.control.journal import Sink
from robotd.control.sidecar import Sidecar
from robotd.daemon.darkroom import Darkroom
from robotd.daemon.station import Station
from robotd.inference.link import InlineThinker
from robotd.protocol import TICK_S
from robotd.protocol.injections import TWIN_CAMERAS
from robotd.twin.cameras import LockstepCamera, Renderers
from robotd.twin.scene import SIZE
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine
from robotd.twin.world import World


class LockstepStation(Station):
    sidecar = Sidecar
    lockstep = True

    def __init__(self, variation: Variation, stack: ExitStack) -> None:
        self.world = World(variation)
        self._renderers = stack.enter_context(closing(Renderers(self.world)))
        self.bus = ServoBus(DirectLine(self.world.wire), self.world.calibration)
        self._cameras = {
            name: LockstepCamera(name, self.world, self._renderers) for name in TWIN_CAMERAS
        }
        self.cameras = dict(self._cameras)
        self.sizes = dict.fromkeys(TWIN_CAMERAS, SIZE)
        self.thinker = InlineThinker()
        self.put_tube_back = self.world.put_tube_back
        self._ticks = 0

    def sink(self, outlet: Sink, stack: ExitStack) -> Sink:
        return stack.enter_context(closing(Darkroom(outlet, self._renderers.close)))

    def next_tick(self, serve: Callable[[float], None]) -> tuple[float, bool]:
        serve(0.0)
        for camera in self._cameras.values():
            camera.expose(self._ticks * TICK_S)
        self._ticks += 1
        self.world.advance_to(self._ticks * TICK_S)
        return self._ticks * TICK_S, False

    def until_write(self) -> None:
        """No time passes within a tick."""
