"""Compiled models, kept by the content of what they were made from."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KEPT = 4  # of about 750 MB each


def key_of(weights: Path, *facts: object) -> str:
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    digest.update(repr(facts).encode())
    return digest.hexdigest()[:32]


@contextmanager
def place_for(key: str) -> Iterator[Path]:
    """A folder, which no other process changes meanwhile. The least recently used make room."""
    shelf = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "robotd" / "compiled"
    shelf.mkdir(parents=True, exist_ok=True)
    with (shelf / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder := shelf / key).mkdir(exist_ok=True)
        folder.touch()
        for old in sorted(shelf.glob("*/"), key=os.path.getmtime)[:-KEPT]:
            shutil.rmtree(old)
        yield folder
