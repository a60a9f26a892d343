"""`robotd calibrate`: a daemon that runs the calibration's errands and nothing else."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from robotd.daemon.access import Access
from robotd.daemon.main import Daemon
from robotd.daemon.station import LiveStation
from robotd.errors import RobotdError
from robotd.survey.by_hand import show_poses
from robotd.survey.result import Surveyed, work_out
from robotd.survey.routine import Routine, require_reachable
from robotd.survey.stage import Operator, Stage
from robotd.vision.pictures import encode
from robotd.workspace.config import Workspace
from robotd.workspace.files import write
from robotd.workspace.rig import Area

GOOD_MM = 3.0


def calibrate_arm(workspace: Workspace, camera: str, area: Area, operator: Operator) -> str:
    table = workspace.path(workspace.arm.table)
    if camera not in workspace.sizes:
        valid = ", ".join(workspace.sizes) or "none"
        raise RobotdError(
            f"There is no camera {camera}. Give the overhead one as --camera: {valid}."
        )
    with ExitStack() as stack:
        access = Access(workspace, stack)
        station = LiveStation(workspace, stack)
        require_reachable(station.bus.calibration, area)
        shown = show_poses(station.bus, operator)
        station.mounting = shown.floor
        daemon = Daemon(workspace, access, station, stack)
        daemon.desk.reserved = True
        try:
            album = Routine(Stage(daemon.controller, daemon.tick), operator, shown, camera).run(
                area
            )
        except RobotdError as error:
            raise RobotdError(f"{error} Nothing was saved. {daemon.last_words()}") from None
        operator.tell(daemon.last_words())
    return _save(work_out(album, shown, camera, area), table)


def calibrate_twin(workspace: Workspace, seed: int, area: Area, tell: Callable[[str], None]) -> str:
    from robotd.daemon.twin_survey import survey_twin
    from robotd.twin.variation import Variation

    surveyed = survey_twin(Variation.draw(workspace.twin_for(seed)), area, tell)
    told = _save(surveyed, workspace.root / "calibration" / "twin" / "table.json")
    return f"{told}\nThat was a rehearsal: for its sessions the twin calibrates itself."


def _save(surveyed: Surveyed, table: Path) -> str:
    table.parent.mkdir(parents=True, exist_ok=True)
    (sheet := table.with_suffix(".jpg")).write_bytes(encode(surveyed.sheet))
    if table.exists():
        shutil.copyfile(table, table.with_stem(time.strftime(f"{table.stem}-until-%Y%m%d-%H%M%S")))
    write(table, surveyed.rig.model_dump_json(indent=4))
    errors_mm, tube, area = np.array(surveyed.rig.held_out_mm), surveyed.rig.tube, surveyed.rig.area
    lines = [
        f"Held-out error: {errors_mm.mean():.1f} mm on average and {errors_mm.max():.1f} mm at "
        f"worst, over {len(errors_mm)} spots.",
        f"The taps lie within {1000 * abs(surveyed.touches_m).max():.1f} mm of a flat table.",
        f"The tube measures {1000 * tube.length_m:.0f} by {1000 * tube.diameter_m:.0f} mm.",
        f"It will be laid at x = {area.x_m[0]} to {area.x_m[1]} m, y = {area.y_m[0]} to "
        f"{area.y_m[1]} m.",
        f"Wrote {table}. Look at {sheet.name} beside it: each arrow should point to the cap.",
    ]
    if errors_mm.mean() > GOOD_MM:
        lines.append("Above 3 mm some rescues may miss. Tighten the servo horns and the base.")
    return "\n".join(lines)
