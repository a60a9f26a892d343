"""A twin calibrates itself as a real rig does, once."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from robotd.daemon.lockstep import LockstepStation
from robotd.protocol.endpoints import private_folder
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.injections import CALIBRATING
from robotd.protocol.settings import Settings
from robotd.survey.by_hand import show_poses
from robotd.survey.stage import Stage
from robotd.twin.helper import Helper
from robotd.twin.variation import Variation
from robotd.vision.pictures import Picture
from robotd.workspace.files import read, write
from robotd.workspace.rig import USUAL_AREA, Area, Rig

if TYPE_CHECKING:
    from robotd.survey.result import Surveyed

# What a calibration depends on.
SHAPING = "protocol", "arm", "vision", "workspace", "motion", "rescue", "control", "survey", "twin"


class Nowhere:
    """A sink that keeps nothing."""

    def begin(self, header: RunHeader) -> None: ...
    def frame(self, frame: Frame, pictures: Sequence[Picture]) -> None: ...
    def event(self, event: Event) -> None: ...
    def end(self) -> None: ...
    def poll(self) -> None: ...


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
        write(kept, survey_twin(variation).rig.model_dump_json())
    return read(Rig, kept)


def calibrated_twin(variation: Variation, stack: ExitStack) -> LockstepStation:
    rig = twin_rig(variation)
    station = LockstepStation(variation, stack)
    station.rig = rig
    return station
