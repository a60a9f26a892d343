"""The timeline plot: one bar for each episode, with its still stretches."""

from pathlib import Path

from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from robotd.datasets.inspection import PLACES, Inspection
from robotd.errors import RobotdError

# Told apart with any kind of colour vision.
MOVING, PAUSE = "#dfe3e8", "#9aa3ad"
RUN_COLOURS = {"leading": "#0072b2", "trailing": "#d55e00", "inner": "#7b3294"}


def plot(found: Inspection, path: Path) -> None:
    lines, fps = found.timelines, found.fps
    layers = {
        ("moving", MOVING): [(line.episode, 0, line.frames) for line in lines],
        ("pause under 1 s", PAUSE): [(line.episode, *at) for line in lines for at in line.still],
    }
    for place in PLACES:
        label = f"{place} run, {100 * found.runs[place].share:.1f} %"
        layers[label, RUN_COLOURS[place]] = [
            (line.episode, a, b) for line in lines for at, a, b in line.runs if at == place
        ]
    figure = Figure((10, min(2 + 0.16 * len(lines), 14)), dpi=120, layout="constrained")
    axes = figure.subplots()
    for (label, colour), bars in layers.items():
        corners = [
            [(a / fps, y - 0.4), (b / fps, y - 0.4), (b / fps, y + 0.4), (a / fps, y + 0.4)]
            for y, a, b in bars
        ]
        axes.add_collection(PolyCollection(corners, facecolors=colour, linewidths=0, label=label))
    axes.margins(0.01)
    axes.set(xlabel="seconds", ylabel="episode", xlim=(0, None))
    axes.invert_yaxis()
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    share = f"{100 * found.still_share:.1f} % of {found.frames:,} frames are still"
    axes.set_title(f"{found.path.resolve().name}: {share}", loc="left", parse_math=False)
    figure.legend(loc="outside lower center", ncols=len(layers), frameon=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)
    except OSError as error:
        raise RobotdError(f"Cannot write {path}: {error.strerror}.") from None
