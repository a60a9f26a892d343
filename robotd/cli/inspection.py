"""`dataset inspect` in the terminal."""

from pathlib import Path

import numpy as np

from robotd.datasets.inspection import Inspection, Timeline

COLUMNS, MOST_EPISODES = 72, 40
MARKS = {"leading": "L", "trailing": "T", "inner": "I"}


def describe(found: Inspection, plot: Path | None) -> str:
    lines = [
        f"{found.path}: {found.version}, {found.episodes} episodes, {found.frames:,} frames "
        f"at {found.fps:g} fps"
    ]
    if not (lengths := found.lengths):
        return f"{lines[0]}\nNo episode was ever saved, or its tables are missing."
    lines += ["", *(_bar(line, lengths.longest) for line in found.timelines[:MOST_EPISODES])]
    lines += ["       - moving  . pause under 1 s  L leading  I inner  T trailing still run"]
    if plot:
        lines.append(f"       The plot is {plot}.")
    elif found.episodes > MOST_EPISODES:
        lines.append(f"       These are the first {MOST_EPISODES}; --plot FILE.png draws all.")
    lines += ["", "still runs   frames   share   runs  median  longest  4 s or more"]
    for place, runs in found.runs.items():
        median = "" if runs.median is None else f"{runs.median:g}"
        lines.append(
            f"{place:<10}{runs.frames:>9,}{_percent(runs.share):>8}{runs.runs:>7}{median:>8}"
            f"{runs.longest or '':>9}{runs.long_runs:>13}"
        )
    cut = found.leading + found.trailing + found.inner
    lines += [
        "",
        f"still    {found.still:,} frames, {_percent(found.still_share)}; at a threshold of 0.1, "
        f"{found.strictly_still:,}, {_percent(found.strictly_still_share)}",
        f"trim     would cut {cut:,} frames, {_percent(cut / found.frames)}",
        f"lengths  {lengths.shortest} to {lengths.longest} frames, median {lengths.median:g}, "
        f"standard deviation {lengths.std:.1f}",
    ]
    if lengths.fixed_timer:
        lines.append(
            f"         {lengths.at_longest} episodes end near {lengths.median / found.fps:.1f} s: "
            "the recorder probably ran on a fixed timer"
        )
    lines.append(f"clock    at most {1000 * found.clock_deviation_s:.3f} ms off frame_index / fps")
    if found.non_finite:
        lines.append(f"{found.non_finite} frames are not finite; see `robotd dataset check`.")
    return "\n".join(lines)


def _bar(line: Timeline, longest: int) -> str:
    marks = np.full(line.frames, "-")
    for start, stop in line.still:
        marks[start:stop] = "."
    for place, start, stop in line.runs:
        marks[start:stop] = MARKS[place]
    step = max(1.0, longest / COLUMNS)
    return f"{line.episode:>5}  " + "".join(
        marks[np.arange(step / 2, line.frames, step).astype(int)]
    )


def _percent(share: float) -> str:
    return f"{100 * share:.1f} %"
