"""Removes the still runs from a dataset, or as a control as many frames at random."""

from functools import partial
from pathlib import Path

import av
import numpy as np

from robotd.datasets.check import missing_videos, require_none, table_problems
from robotd.datasets.crew import Progress, share_out, silent
from robotd.datasets.cutting import cut
from robotd.datasets.dataset import Clip, Dataset, numbers
from robotd.datasets.manifest import Lineage, Manifest, Source, tabulate, train_command
from robotd.datasets.staging import require_free, staged
from robotd.datasets.stills import Mask, scattered, spans, still_runs, without
from robotd.datasets.video import Encoding
from robotd.datasets.writer import Piece, require_plain_video, write
from robotd.errors import RobotdError
from robotd.protocol.lerobot import ACTION


def trim(
    path: Path,
    out: Path,
    control_seed: int | None = None,
    videos: bool = True,
    progress: Progress = silent,
) -> Manifest:
    dataset = Dataset(path)
    require_free(out, [path])
    require_none(table_problems(dataset), f"{path} cannot be trimmed:")
    info, lineage = dataset.info, Lineage.of(path)
    if ACTION not in info.features:
        raise RobotdError(f"{path} has no {ACTION}, by which still frames are told.")
    if videos:
        require_plain_video(dataset)
        remedy = "Fetch the videos, or trim only the tables with --no-videos."
        require_none(missing_videos(dataset), f"{path} lacks videos:", remedy)
    else:
        pictured = {key for key, each in info.features.items() if each.dtype in ("video", "image")}
        rest = {key: each for key, each in info.features.items() if key not in pictured}
        info = info.model_copy(update={"features": rest})
    encodings = {key: Encoding.of(feature, info.fps) for key, feature in info.videos.items()}

    with staged(out) as root:
        pieces, sources, jobs = [], [], []
        for episode, rows in zip(dataset.episodes, dataset.rows().values(), strict=True):
            index, cuts = episode.index, still_runs(numbers(rows, ACTION), info.fps)
            if control_seed is not None:
                cuts = scattered(cuts, len(rows), np.random.default_rng([control_seed, index]))
            keep = without(cuts, len(rows))
            clips = {key: Clip(root / f"{index}-{key}.mp4") for key in encodings}
            jobs += [
                partial(_cut, index, episode.clips[key], keep, encodings[key], clip.path)
                for key, clip in clips.items()
            ]
            kept = rows.filter(keep).drop_columns(["timestamp", "frame_index"])
            pieces.append(Piece.of(kept, clips))
            sources.append(
                Source(
                    episode=index,
                    type="trimmed",
                    path=path,
                    source_episode=index,
                    ranges=spans(keep),
                    frames=len(kept),
                )
            )
        encoded = sum(share_out("cutting videos", jobs, progress))
        write(root, info, dataset.tasks, pieces, progress)

        frames = sum(source.frames for source in sources)
        removed = info.total_frames - frames
        why = "in still runs" if control_seed is None else f"at random, by seed {control_seed}"
        notes = [f"{100 * removed / info.total_frames:.1f} % of the frames of {path} were cut."]
        if encodings:
            pictures = frames * len(encodings)
            notes.append(
                f"{encoded:,} of {pictures:,} pictures were encoded again; the rest copied."
            )
        manifest = Manifest(
            path=out,
            units=lineage.units,
            scaled=lineage.scaled,
            control_seed=control_seed,
            table=tabulate(sources),
            frames_left_out={why: removed},
            notes=notes,
            sources=sources,
            run_ids=lineage.run_ids,
            train_command=train_command(out) if encodings else None,
        )
        manifest.store(root)
    return manifest


def _cut(episode: int, clip: Clip, keep: Mask, encoding: Encoding, path: Path) -> int:
    try:
        return cut(clip, keep, encoding, path)
    except (RobotdError, av.InvalidDataError, av.EOFError) as error:
        cause = getattr(error, "strerror", error)
        raise RobotdError(
            f"Episode {episode} cannot be cut from {clip.path}: {cause}. "
            "`robotd dataset check` lists every such episode."
        ) from None
