"""Every session of a workspace in a line for each policy: success across versions."""

import hashlib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from robotd import __version__
from robotd.evaluation.report import Summary, summarise
from robotd.evaluation.results import Results
from robotd.protocol.endpoints import private_folder
from robotd.recording.folders import session_names
from robotd.workspace.files import write


class Brief(BaseModel):
    session: str
    started: float
    twin: bool
    stages: list[str]  # of another task than the tube
    policies: list[Summary]
    files: str = ""  # a hash of their names, sizes and times

    @classmethod
    def of(cls, results: Results, files: str = "") -> "Brief":
        first = results.runs[0]
        return cls(
            session=results.folder.name,
            started=first.digest.started,
            twin=first.header.twin,
            stages=first.header.session.stages,
            policies=[summarise(runs) for runs in results.by_policy().values()],
            files=files,
        )


def history(sessions: Path, but: str = "") -> list[Brief]:
    """Oldest first. Sessions that have not changed are not read again."""
    briefs = (_brief(sessions / name) for name in session_names(sessions) if name != but)
    return sorted(filter(None, briefs), key=lambda brief: brief.started)


def _brief(folder: Path) -> Brief | None:
    paths = sorted([*folder.glob("run-*.mcap"), *folder.glob("marks/*/[0-9]*.json")])
    facts = [(path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in paths]
    files = _hash((__version__, facts))
    kept = private_folder() / "briefs" / _hash(folder.resolve())
    with suppress(OSError, ValidationError):
        if (brief := Brief.model_validate_json(kept.read_bytes())).files == files:
            return brief
    if not (results := Results.read(folder)).runs:
        return None
    brief = Brief.of(results, files)
    if not results.blind:
        write(kept, brief.model_dump_json())
    return brief


def _hash(thing: object) -> str:
    return hashlib.sha256(repr(thing).encode()).hexdigest()[:24]
