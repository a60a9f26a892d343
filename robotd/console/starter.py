"""Starts sessions, by running `robotd eval`."""

import asyncio
import sys
from pathlib import Path

from pydantic import Field

from robotd.errors import RobotdError
from robotd.protocol.checked import Checked, Name


class Start(Checked):
    policies: list[Name] = Field(min_length=1, max_length=16)
    runs: int
    session: Name | None = None
    stages: str = Field(default="", max_length=500, pattern=r"^[^\x00]*$")
    rescue: bool = True
    stop_early: bool = False
    twin: bool = False

    def arguments(self) -> list[str]:
        options = {
            f"--session={self.session}": self.session,
            f"--stages={self.stages}": self.stages.strip(),
            "--no-rescue": not self.rescue,
            "--stop-early": self.stop_early,
            "--twin": self.twin,
        }
        chosen = [option for option, wanted in options.items() if wanted]
        return ["eval", "--attended", f"--runs={self.runs}", *chosen, "--", *self.policies]


class Starter:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._process: asyncio.subprocess.Process | None = None
        self._task: asyncio.Task[None] | None = None
        self.said, self.failed, self._called_off = "", False, False

    @property
    def busy(self) -> bool:
        return bool(self._task and not self._task.done())

    def start(self, start: Start) -> None:
        if self.busy:
            raise RobotdError("The last session has not ended yet.")
        self.said, self.failed, self._called_off = "Starting…", False, False
        self._task = asyncio.create_task(self._run(start.arguments()))

    def call_off(self) -> None:
        """The session is cancelled, and a daemon that it started ends."""
        if self._process and self._process.returncode is None and not self._called_off:
            self._process.terminate()
        self._called_off = True

    async def end(self) -> None:
        self.call_off()
        if self._task:
            await self._task

    async def _run(self, arguments: list[str]) -> None:
        nothing = asyncio.subprocess.DEVNULL
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "robotd", *arguments),
            cwd=self._workspace,
            stdin=nothing,
            stdout=nothing,
            stderr=asyncio.subprocess.PIPE,
            process_group=0,  # or Ctrl-C would reach it twice, and twice means stop
        )
        if self._called_off:
            process.terminate()
        assert process.stderr
        async for line in process.stderr:
            self.said = line.decode(errors="replace").strip().removeprefix("robotd: ") or self.said
        self.failed = bool(await process.wait()) and not self._called_off
