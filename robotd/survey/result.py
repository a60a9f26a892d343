"""From the calibration's pictures to calibration/table.json."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from robotd.arm import Vector
from robotd.arm.geometry import Geometry
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.survey import silhouettes
from robotd.survey.by_hand import Shown
from robotd.survey.fit import ALONG, Laid, Problem, in_jaws
from robotd.survey.routine import Album, pixels_of
from robotd.vision.backdrop import pack
from robotd.vision.finder import TubeFinder
from robotd.vision.pictures import Pixels
from robotd.vision.table_view import CameraMap, TableView
from robotd.vision.tube import TubeLook
from robotd.workspace.rig import Area, Rig

FEWEST_SPOTS = 9
USABLE_M = 0.006  # the expert's jaws have 7 mm to spare


@dataclass(frozen=True)
class Surveyed:
    rig: Rig
    touches_m: Vector  # how far each tap lies from the fitted table
    sheet: Pixels  # every photograph, with what was found in it


def work_out(album: Album, shown: Shown, camera: str, area: Area) -> Surveyed:
    problem, x, tube = _from_silhouettes(album, camera)
    # Once more, as the finder sees the tube. Whatever bias it has then cancels in a rescue.
    geometry, camera_map = _model(problem, x, camera, album)
    view, finder = (
        TableView(camera_map, geometry, tube.height_m),
        TubeFinder(camera_map, tube, geometry),
    )
    laid, tiles, doubt = [], [], ""
    for number, (left, photograph) in enumerate(album.laid):
        sight = finder.look(photograph.picture, [photograph.pose], afresh=True)
        tiles.append(pixels := pixels_of(photograph))
        if sight.tube and sight.clear:
            tips = view.to_pixels(
                np.array([sight.tube.point(s * tube.length_m / 2) for s in (-1, 1)])
            )
            laid.append(Laid(left.pose, left.swing, tips, number))
            crimp, cap = tips.round().astype(int).tolist()
            cv2.arrowedLine(pixels, crimp, cap, (0, 255, 0), 3)
        doubt = sight.doubt or doubt
    _require_enough(laid, album, doubt)
    problem = replace(problem, laid=laid, tube_height_m=tube.height_m)
    x = problem.refine(x)
    held_out_m = problem.held_out_m(x)
    if held_out_m.mean() > USABLE_M:
        raise RobotdError(
            f"The map is {1000 * held_out_m.mean():.0f} mm off, too much to grasp by. Check that "
            "the camera and the arm's base are fixed, that no servo horn is loose, and that the "
            "tube stays where it is laid."
        )
    geometry, camera_map = _model(problem, x, camera, album)
    seen_m = np.array([in_jaws(geometry, spot.pose).point(0) for spot in laid])
    covered = np.clip(
        [area.x_m, area.y_m], seen_m.min(axis=0)[:, None], seen_m.max(axis=0)[:, None]
    )
    rig = check(
        Rig,
        {
            "servos": problem.calibration,
            "mounting": problem.mounting(x).model_dump(),
            "camera": camera_map,
            "tube": tube,
            "area": dict(zip(("x_m", "y_m"), covered.round(3).tolist(), strict=True)),
            "home": shown.home.round(2).tolist(),
            "park": shown.park.round(2).tolist(),
            "held_out_mm": (1000 * held_out_m).round(2).tolist(),
        },
        "The result makes no sense",
    )
    touches_m = np.array([*map(geometry.height_m, problem.touches)])
    small = [cv2.resize(tile, (320, 320 * len(tile) // tile.shape[1])) for tile in tiles]
    sheet = np.vstack([np.hstack(small[row : row + 4]) for row in range(0, len(small), 4)])
    return Surveyed(rig, touches_m, np.asarray(sheet, np.uint8))


def _from_silhouettes(album: Album, camera: str) -> tuple[Problem, Vector, TubeLook]:
    found = []
    for number, (left, photograph) in enumerate(album.laid):
        pixels = pixels_of(photograph)
        for mask in silhouettes.patches(album.empty, pixels)[:1]:
            spot = Laid(left.pose, left.swing, silhouettes.ends(mask), number)
            found.append((spot, mask, pixels))
    problem = replace(album.problem, laid=[spot for spot, _, _ in found])
    _require_enough(problem.laid, album, "It does not stand out from the table.")
    x = problem.solve(album.arm)
    geometry, camera_map = _model(problem, x, camera, album)
    view, masks, colours = TableView(camera_map, geometry, problem.tube_height_m), [], []
    for spot, mask, pixels in found:
        start, end = view.to_table(spot.tips)
        tips = spot.tips[:: 1 if (end - start) @ in_jaws(geometry, spot.pose).axis > 0 else -1]
        masks.append(silhouettes.straightened(view, mask.astype(np.float32), tips))
        relit = silhouettes.in_light_of(album.empty, pixels)
        colours.append(silhouettes.straightened(view, relit, tips))
    return problem, x, silhouettes.tube_look(masks, colours, cap_is_ahead=x[ALONG] > 0)


def _model(problem: Problem, x: Vector, camera: str, album: Album) -> tuple[Geometry, CameraMap]:
    fields = {"name": camera, "size": problem.size, "projection": problem.projection(x).tolist()}
    camera_map = CameraMap.model_validate(fields | {"backdrop": pack(album.empty)})
    return Geometry(problem.calibration, problem.mounting(x)), camera_map


def _require_enough(laid: list[Laid], album: Album, doubt: str) -> None:
    if len(laid) < FEWEST_SPOTS:
        raise RobotdError(
            f"The tube was seen at only {len(laid)} of {len(album.laid)} spots. {doubt} Check that "
            "this is the overhead camera, that it sees the whole area, and that the arm at home "
            "does not hide it."
        )
