"""The twin in lockstep: as fast as it computes, and the same for the same seed."""

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Self

from robotd.arm.bus import ServoBus
from robotd.control.journal import Sink
from robotd.control.sidecar import Sidecar
from robotd.daemon.darkroom import Darkroom
from robotd.daemon.station import Station
from robotd.inference.link import InlineThinker
from robotd.protocol import TICK_S
from robotd.protocol.endpoints import private_folder
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.injections import TWIN_CAMERAS
from robotd.protocol.settings import Settings
from robotd.survey.by_hand import show_poses
from robotd.survey.stage import Stage
from robotd.twin.cameras import LockstepCamera, Renderers
from robotd.twin.helper import Helper
from robotd.twin.scene import SIZE
from robotd.twin.variation import Variation
from robotd.twin.wire import DirectLine
from robotd.twin.world import World
from robotd.vision.pictures import Picture
from robotd.workspace.files import read
from robotd.workspace.rig import USUAL_AREA, Area, Rig

if TYPE_CHECKING:
    from robotd.survey.result import Surveyed

SHAPING = ("arm", "vision", "motion", "rescue", "survey", "twin")  # what a calibration depends on
CALIBRATING = "This twin is new, so it calibrates itself first."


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

    @classmethod
    def calibrated(cls, variation: Variation, stack: ExitStack) -> Self:
        rig = twin_rig(variation)
        station = cls(variation, stack)
        station.rig = rig
        return station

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


class Nowhere:
    """A sink that keeps nothing."""

    def begin(self, header: RunHeader) -> None: ...
    def frame(self, frame: Frame, pictures: Sequence[Picture]) -> None: ...
    def event(self, event: Event) -> None: ...
    def end(self) -> None: ...
    def problem(self) -> None: ...


def survey_twin(
    variation: Variation, area: Area = USUAL_AREA, tell: Callable[[str], None] = lambda _: None
) -> "Surveyed":
    """The routine of `robotd calibrate`, on another day than the twin's sessions."""
    from robotd.survey.result import work_out
    from robotd.survey.routine import Routine, require_reachable

    with ExitStack() as stack:
        station = LockstepStation(variation.another_day(0), stack)
        require_reachable(station.bus.calibration, area)
        shown = show_poses(station.bus, helper := Helper(station.world, tell))
        station.mounting = shown.floor
        controller = station.controller(Nowhere(), Settings())

        def tick() -> None:
            controller.tick(*station.next_tick(lambda _: None))

        album = Routine(Stage(controller, tick), helper, shown, "top").run(area)
        return work_out(album, shown, "top", area)


def twin_rig(variation: Variation) -> Rig:
    """Measured once, and kept for as long as the code that shapes it stays the same."""
    code = hashlib.sha256(repr(variation).encode())
    for package in SHAPING:
        for path in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            code.update(path.read_bytes())
    kept = private_folder() / f"twin-{code.hexdigest()[:16]}.json"
    if not kept.exists():
        print(CALIBRATING, file=sys.stderr, flush=True)
        (fresh := kept.with_suffix(f".{os.getpid()}")).write_text(
            survey_twin(variation).rig.model_dump_json()
        )
        fresh.replace(kept)
    return read(Rig, kept)
