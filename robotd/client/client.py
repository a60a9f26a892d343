"""Everything that a program can ask of a daemon."""

from collections.abc import Generator, Mapping
from os import PathLike
from pathlib import Path

from robotd.client.stream import Sample, messages, samples
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.protocol.commands import Command, Op, Status
from robotd.protocol.connection import Connection
from robotd.protocol.frames import Event
from robotd.protocol.keys import ClientKey
from robotd.protocol.settings import Settings
from robotd.workspace.files import read


class Client(Connection):
    """It keeps no socket open between calls, so any thread may use it."""

    def __init__(
        self, workspace: str | PathLike[str] = ".", key: str | PathLike[str] | None = None
    ) -> None:
        """With `key`, a file from `robotd access add`, it talks to that daemon over TCP."""
        self.workspace = None if key else Path(workspace).absolute()
        super().__init__(self.workspace or read(ClientKey, Path(key or "")))

    def frames(self, newest: bool = False) -> Generator[Sample]:
        """Every frame, or each time only the newest, until the daemon ends."""
        return samples(self, newest)

    def events(self) -> Generator[Event]:
        return (Event.model_validate_json(parts[0]) for parts in messages(self, b"event"))

    def status(self) -> Status:
        return self.ask("status")

    def stop(self) -> Status:
        """Holds position until `resume`."""
        return self.ask("stop")

    def resume(self) -> Status:
        return self.ask("resume")

    def cancel(self) -> Status:
        """Ends the session, which can be continued later."""
        return self.ask("cancel")

    def takeover(self) -> Status:
        return self.ask("takeover")

    def handback(self) -> Status:
        return self.ask("handback")

    def set(self, values: Mapping[str, float | str], save: bool = False) -> Settings:
        """All of them or none. With `save` they go into the files too, daemon or no daemon."""
        if not save:
            return self.ask("set", values=values).settings
        from robotd.workspace.config import Workspace

        workspace = Workspace(self._local("Saving settings"))
        settings = workspace.settings().changed(values)  # which also shows that the files read
        workspace.save({key: settings.flat()[key] for key in values})
        return self.set(values) if self.running() else settings

    def mark(
        self, verdict: str, run: int | None = None, session: str | None = None, note: str = ""
    ) -> None:
        """Gives or corrects a run's verdict; by default that of the daemon's latest run."""
        mark = {"verdict": verdict, "note": note}
        live = self.session(session and Path(session).name)
        if session is None or (live and (run is None or run >= live.runs[0])):
            self.ask("mark", mark=mark, run=run)
            return
        from robotd.evaluation.marking import mark_stored

        mark_stored(self._local("Marking a past run") / "sessions", session, run, mark, live)

    def ask(self, op: Op, **fields: object) -> Status:
        return self.send(check(Command, {"op": op, **fields}, "Not sent"))

    def _local(self, what: str) -> Path:
        if not self.workspace:
            raise RobotdError(f"{what} works only on the daemon's own machine.")
        return self.workspace
