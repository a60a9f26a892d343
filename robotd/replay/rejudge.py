"""The daemon's own watcher and judge, over a recording and with other settings."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from robotd.control.run import Run
from robotd.control.sidecar import Sidecar
from robotd.control.watcher import Watcher
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.protocol.sessions import Outcome, RunResult, SessionSpec
from robotd.protocol.settings import WatcherSettings
from robotd.recording.playback import Recording


class Verdict(BaseModel):
    outcome: Outcome | None  # None: the policy's recorded turn ends before there is one
    seconds: float
    hover_s: float
    score: float | None
    watcher: WatcherSettings
    timeout_s: float

    @classmethod
    def of(cls, result: RunResult, **fields: object) -> "Verdict":
        return cls.model_validate(result.model_dump() | fields)


class Replayed(BaseModel):
    run: Path
    recorded: Verdict
    replayed: Verdict
    frame: int | None  # of the replayed verdict, counted from 0
    longest_still_s: float
    video: Path | None = None

    def text(self) -> str:
        lines = [f"{'':<10}{'outcome':<12}seconds  hover s  score  stall after s  band  timeout s"]
        for name, each in (("recorded", self.recorded), ("replayed", self.replayed)):
            score = "" if each.score is None else f"{each.score:.2f}"
            lines.append(
                f"{name:<10}{each.outcome or 'undecided':<12}{each.seconds:>7.1f}"
                f"{each.hover_s:>9.1f}{score:>7}{each.watcher.stall_after_s:>15g}"
                f"{each.watcher.band:>6g}{each.timeout_s:>11g}"
            )
        lines += ["", f"The stall timer reached {self.longest_still_s:.1f} s."]
        if not self.replayed.outcome:
            lines.append("The policy would have driven on, and the recording cannot show how.")
        return "\n".join([*lines, *([f"Video: {self.video}"] if self.video else [])])


@dataclass(frozen=True)
class Timer:
    still_s: float
    limit_s: float


def rejudge(
    recording: Recording, changes: dict[str, str | float], timeout_s: float | None
) -> tuple[Replayed, list[Timer]]:
    """Also gives the stall timer at each frame of the policy's turn."""
    header, session = recording.header, recording.header.session
    settings = header.settings.changed(changes)
    if idle := [key for key in changes if not key.startswith("watcher.")]:
        raise RobotdError(
            f"{idle[0]} changes how the arm moves, which a replay cannot. "
            f"Valid: {', '.join(settings.select('watcher'))}."
        )
    if timeout_s is not None:
        session = check(SessionSpec, session.model_dump() | {"timeout_s": timeout_s}, "--timeout")
    watcher = Sidecar(Watcher().observe, backlog=1)
    run = Run(header.run, header.policy, session, recording.judge(), watcher)

    timers, result, frame = [Timer(0.0, settings.watcher.stall_after_s)], None, None
    for senses, waited in recording.policy_turn():
        now = senses.settings.changed(changes)
        # It goes on after a verdict, so that the timer shows how long the arm stayed still.
        if run.judge_policy(replace(senses, settings=now), waited) and not result:
            result, frame, settings = run.result(run.outcome, header.twin), len(timers), now
        timers.append(Timer(run.still_s, now.watcher.stall_after_s))

    used = {"watcher": settings.watcher, "timeout_s": session.timeout_s}
    if result:
        replayed = Verdict.of(result, **used)
    else:
        replayed = Verdict.of(run.result("aborted", header.twin), outcome=None, **used)
    recorded = Verdict.of(
        recording.result, watcher=header.settings.watcher, timeout_s=header.session.timeout_s
    )
    return Replayed(
        run=recording.path,
        recorded=recorded,
        replayed=replayed,
        frame=frame,
        longest_still_s=round(max(timer.still_s for timer in timers), 3),
    ), timers
