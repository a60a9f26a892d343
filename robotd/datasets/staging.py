"""A new dataset is made under a hidden name beside its place, and appears whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av

from robotd.errors import RobotdError


def require_free(out: Path, inputs: Iterable[Path]) -> None:
    for given in inputs:
        if out.resolve().is_relative_to(given.resolve()):
            raise RobotdError(f"{out} lies in {given}, which is only read. Choose another --out.")
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise RobotdError(f"{out} already exists. Choose another --out, or remove it first.")
    if out.resolve() == Path.cwd():
        raise RobotdError("--out is the current folder. Name a new one.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """The folder to write into. What a killed command left under that name is cleared first."""
    target = out.resolve()
    partial = target.with_name(f".{target.name}.partial")
    try:
        with ExitStack() as stack:
            partial.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, lock := os.open(partial, os.O_RDONLY))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RobotdError(f"Another robotd is writing {out}.") from None
            stack.callback(shutil.rmtree, partial, ignore_errors=True)
            shutil.rmtree(folder := partial / "dataset", ignore_errors=True)
            folder.mkdir()
            yield folder
            for path in filter(Path.is_file, folder.rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file)  # or a power cut could leave the name without the content
            folder.rename(target)
    except (OSError, av.FFmpegError) as error:
        raise RobotdError(f"Cannot write {out}: {error.strerror or error}.") from None
