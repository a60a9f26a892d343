"""Sessions and a base become the next training set."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from robotd.arm.calibration import Calibration
from robotd.datasets.check import missing_videos, require_none, table_problems
from robotd.datasets.crew import Progress, share_out, silent
from robotd.datasets.curation import Grade, copies, episode_type
from robotd.datasets.dataset import Dataset
from robotd.datasets.layout import EXTRA, Layout, at_width, base_layout, fresh_layout, short
from robotd.datasets.manifest import Lineage, Manifest, Source, tabulate, train_command
from robotd.datasets.staging import require_free, staged
from robotd.datasets.takes import Candidate, Take, gather, take
from robotd.datasets.writer import Piece, require_plain_video, write
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.protocol.lerobot import TUBE_TASK
from robotd.protocol.sessions import Units

RELATIVE = (
    "The policy's actions are relative and these statistics are not. Before training, run "
    "lerobot-edit-dataset with --operation.type=recompute_stats --operation.relative_action=true."
)


@dataclass(frozen=True)
class Options:
    base: Path | None = None
    grade: Grade = "v2"
    whole: bool = False
    units: Units | None = None
    cameras: dict[str, str] = field(default_factory=dict)  # the dataset's name -> the runs'
    task: str | None = None
    codec: str | None = None
    width: int | None = None


@dataclass
class Draft:
    """The dataset so far."""

    tasks: list[str] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)

    def add(self, piece: Piece, **source: object) -> None:
        frames = len(piece.columns["task_index"])
        self.sources.append(
            Source.model_validate(source | {"episode": len(self.pieces), "frames": frames})
        )
        self.pieces.append(piece)

    def add_base(self, base: Dataset) -> None:
        require_plain_video(base)
        problems = table_problems(base) + missing_videos(base)
        require_none(problems, f"The base {base.root} is not whole:")
        self.tasks += base.tasks
        for episode, rows in zip(base.episodes, base.rows().values(), strict=True):
            filled = {key: np.full(len(rows), value) for key, (_, value) in EXTRA.items()}
            piece = Piece(filled | Piece.of(rows, {}).columns, episode.clips)
            origin = {"path": base.root, "source_episode": episode.index}
            self.add(piece, type="base", ranges=[(0, len(rows))], **origin)

    def add_run(self, run: Candidate, made: Take, times: int, options: Options) -> None:
        file = run.header.policy.file
        if (task := options.task or (file.task if file else TUBE_TASK)) not in self.tasks:
            self.tasks.append(task)
        tasks = np.full(len(made.columns["driver"]), self.tasks.index(task))
        piece = Piece(made.columns | {"task_index": tasks}, made.clips)
        kind = run.result.outcome if options.whole else episode_type(run.result)
        for repeat in range(times):
            self.add(piece, type=kind, path=run.path, ranges=made.ranges, repeat=repeat)


def build(
    sessions: list[Path], out: Path, options: Options, progress: Progress = silent
) -> Manifest:
    base, draft = Dataset(options.base) if options.base else None, Draft()
    require_free(out, [*sessions, *([base.root] if base else [])])
    lineage = Lineage.of(base.root) if base else Lineage()
    if base:
        draft.add_base(base)
    runs, left_out = gather(sessions, set(lineage.run_ids), options.whole)
    _require_some(len(runs), left_out)
    layout, notes = _layout(runs, base, options.units or lineage.units, options)
    layout = replace(layout, scaled=bool(options.width) or lineage.scaled)
    matches = [layout.match(run.path, run.sizes, _aliases(run, options, base)) for run in runs]

    with staged(out) as root:
        jobs = [
            partial(take, run, layout, cameras, options.whole, root / str(number))
            for number, (run, cameras) in enumerate(zip(runs, matches, strict=True))
        ]
        results = share_out("encoding runs", jobs, progress)
        left_out += [made for made in results if isinstance(made, str)]
        used = [
            (run, made) for run, made in zip(runs, results, strict=True) if isinstance(made, Take)
        ]
        _require_some(len(used), left_out)
        graded = copies([run.result for run, _ in used], options.grade)
        for (run, made), times in zip(used, graded, strict=True):
            draft.add_run(run, made, 1 if options.whole else times, options)
        write(root, layout.info, draft.tasks, draft.pieces, progress)

        notes += _mismatches(runs, matches, draft.tasks[len(base.tasks) :] if base else [])
        headers = (run.header for run, _ in reversed(used))
        learned = ((it.inference, it.policy.file.checkpoint) for it in headers if it.policy.file)
        like, checkpoint = next(learned, (None, ""))
        command = train_command(out, like, checkpoint)
        if like and like.training and like.training.relative:
            notes.append(RELATIVE)
        manifest = Manifest(
            path=out,
            units=layout.units,
            scaled=layout.scaled,
            grade=None if options.whole else options.grade,
            table=tabulate(draft.sources),
            left_out=sorted(left_out),
            frames_left_out=sum((Counter(made.dropped) for _, made in used), Counter()),
            notes=notes + _cautions(used),
            sources=draft.sources,
            run_ids=lineage.run_ids + [run.id for run, _ in used],
            train_command=command if layout.encodings else None,
        )
        manifest.store(root)
    return manifest


def _require_some(runs: int, left_out: list[str]) -> None:
    if not runs:
        require_none(
            left_out,
            "No run holds training data:",
            "Runs that nobody finished can only be exported with --whole.",
        )
        raise RobotdError("The sessions hold no finished run.")


def _layout(
    runs: list[Candidate], base: Dataset | None, stated: Units | None, options: Options
) -> tuple[Layout, list[str]]:
    first, files = runs[0], [run.header.policy.file for run in runs]
    spoken: set[Units] = {file.units if file else "degrees" for file in files}
    likely = spoken.pop() if len(spoken) == 1 else None
    if base:
        calibration = check(Calibration, first.header.calibration, str(first.path))
        layout, note = base_layout(base, calibration, stated, likely)
    else:
        renamed = {camera: name for name, camera in options.cameras.items()}
        sizes = {
            renamed.get(camera, camera): at_width(size, options.width)
            for camera, size in first.sizes.items()
        }
        layout = fresh_layout(sizes, stated or likely or "degrees", options.codec or "av1")
        note = f"Joints are in {layout.units}."
    names = [short(key) for key in layout.encodings]
    if unknown := set(options.cameras) - set(names):
        raise RobotdError(
            f"--camera {min(unknown)}=... fits no camera. The dataset has {', '.join(names)}, "
            f"and the runs have {', '.join(first.sizes)}."
        )
    if any(
        options.codec not in (None, each.settings["codec"]) for each in layout.encodings.values()
    ):
        raise RobotdError(f"The base is not {options.codec}, and keeps its codec. Drop --codec.")
    widest = max((each.size[0] for each in layout.encodings.values()), default=0)
    if options.width and options.width < widest:
        raise RobotdError(f"The base is {widest} pixels wide, and keeps its size. Drop --width.")
    return layout, [note]


def _aliases(run: Candidate, options: Options, base: Dataset | None) -> dict[str, str]:
    """A policy knows the cameras by the names in the base that it was trained on."""
    file = run.header.policy.file
    return (file.cameras if file and base else {}) | options.cameras


def _mismatches(
    runs: list[Candidate], matches: list[dict[str, str]], tasks: list[str]
) -> list[str]:
    """What the runs have and the base lacks."""
    unused = {name for run in runs for name in run.sizes}
    unused -= {name for cameras in matches for name in cameras.values()}
    return [
        *(f"Camera {name} is not in the dataset, so it was left out." for name in sorted(unused)),
        *(f'The base has no task "{task}". If it means the same, use --task.' for task in tasks),
    ]


def _cautions(used: list[tuple[Candidate, Take]]) -> list[str]:
    notes = []
    if twin := sum(run.header.twin for run, _ in used):
        notes.append(f"{twin} of the {len(used)} runs are from the twin, not a real arm.")
    if scripted := sum(
        run.result.scripted and "policy" in made.columns["driver"] for run, made in used
    ):
        notes.append(f"In {scripted} of them the scripted practice policy drives.")
    if flags := sum((made.doubtful for _, made in used), Counter[str]()):
        counts = ", ".join(f"{count} {flag}" for flag, count in flags.items())
        notes.append(f"Frames with these flags were kept: {counts}.")
    return notes
