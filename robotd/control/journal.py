"""Turns each tick's frame and news into what is published and recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from robotd import __version__
from robotd.arm.calibration import Calibration
from robotd.control.supervisor import News, RunEnded, RunStarted
from robotd.motion.driver import Senses
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.protocol.sessions import RunResult
from robotd.vision.pictures import Picture
from robotd.workspace.rig import Rig


class Sink(Protocol):
    """Takes everything at once, without waiting for anyone."""

    def begin(self, header: RunHeader) -> None: ...
    def frame(self, frame: Frame, pictures: Sequence[Picture]) -> None: ...
    def event(self, event: Event) -> None: ...
    def end(self) -> None: ...
    def poll(self) -> str | None:
        """Called every tick. Returns why recording cannot go on, if so."""


@dataclass(frozen=True)
class Journal:
    sink: Sink
    calibration: Calibration
    rig: Rig | None
    twin: bool
    lockstep: bool
    skill: str | None

    def write(self, frame: Frame, senses: Senses, news: list[News]) -> None:
        for item in news:
            if isinstance(item, RunStarted):
                self.sink.begin(self._header(item, senses))
            elif isinstance(item, RunEnded):
                self.sink.end()
            else:
                kind, data = ("result", item.model_dump()) if isinstance(item, RunResult) else item
                self.sink.event(Event(seq=frame.seq, t=frame.t, kind=kind, data=data))
        self.sink.frame(frame, list(senses.pictures.values()))

    def _header(self, started: RunStarted, senses: Senses) -> RunHeader:
        session, run = started.session, started.run
        assert session.mode
        return RunHeader(
            t=senses.t,
            robotd=__version__,
            twin=self.twin,
            lockstep=self.lockstep,
            run=run.number,
            session=session.spec,
            policy=run.policy,
            inference=session.policies[run.policy.name],
            chunk_mode=session.mode,
            settings=run.policy.applied(senses.settings),
            calibration=self.calibration.model_dump(),
            table=self.rig.model_dump() if self.rig else None,
            skill=self.skill,
        )
