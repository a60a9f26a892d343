"""A session's runs as far as they can be read, and as far as they may be shown."""

from dataclasses import dataclass, replace
from pathlib import Path

from robotd.errors import RobotdError
from robotd.protocol.connection import Connection
from robotd.protocol.sessions import COUNTED, HIDDEN, SessionSpec
from robotd.recording import DAMAGED, UNFINISHED
from robotd.recording.folders import run_files
from robotd.recording.reader import Overview, read_overview


@dataclass(frozen=True)
class Results:
    folder: Path
    runs: list[Overview]
    left_out: list[str]
    blind: bool

    @classmethod
    def read(cls, folder: Path, with_pictures: bool = False) -> "Results":
        runs, left_out = [], []
        for path in run_files(folder):
            try:
                runs.append(read_overview(path, with_pictures))
            except RobotdError as error:
                left_out.append(str(error))
        for path in folder.glob(f"run-*{UNFINISHED}"):
            left_out.append(f"{path} is still being written.")
        for path in folder.glob(f"run-*{DAMAGED}"):
            left_out.append(f"{path} could be recovered only in part; the original is kept.")
        runs.sort(key=lambda run: run.result.run)
        if blind := bool(runs) and runs[0].header.session.blind and is_running(folder):
            runs = [replace(run, result=run.result.hidden()) for run in runs]
        return cls(folder, runs, sorted(left_out), blind)

    @property
    def spec(self) -> SessionSpec | None:
        return self.runs[0].header.session if self.runs else None

    def by_policy(self) -> dict[str, list[Overview]]:
        """In the order in which they were named."""
        named = [policy.name for policy in self.spec.policies] if self.spec else []
        groups: dict[str, list[Overview]] = {name: [] for name in (*named, HIDDEN)}
        for run in self.runs:
            groups.setdefault(run.result.policy, []).append(run)
        return {name: runs for name, runs in groups.items() if runs}


def counted(runs: list[Overview]) -> list[Overview]:
    """Of a run and its repeat, which a mark can both make count, only the first does."""
    first: dict[object, Overview] = {}
    for run in runs:
        if (result := run.result).outcome in COUNTED:
            known = result.round and result.policy != HIDDEN
            first.setdefault((result.policy, result.round) if known else id(run), run)
    return list(first.values())


def is_running(session: Path) -> bool:
    return bool(Connection(session.absolute().parent.parent).session(session.name))
