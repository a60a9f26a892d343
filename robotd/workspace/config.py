"""A workspace folder: its configuration, settings, policies and sessions."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field

from robotd.errors import RobotdError
from robotd.protocol.checked import Checked, Name, check
from robotd.protocol.sessions import PRACTICE, PolicyFile, PolicySpec
from robotd.protocol.settings import GripSettings, Settings, WatcherSettings
from robotd.workspace.files import read


class ArmConfig(Checked):
    port: str
    calibration: str
    table: str = "calibration/table.json"


class CameraConfig(Checked):
    source: int | str
    width: int = Field(default=640, ge=16, le=4096)
    height: int = Field(default=480, ge=16, le=4096)


class Config(Checked):
    version: Literal[1] = 1
    arm: ArmConfig | None = None
    cameras: dict[Name, CameraConfig] = Field(default={}, max_length=8)
    watcher: WatcherSettings = WatcherSettings()


class SkillFile(Checked):
    version: Literal[1] = 1
    grip: GripSettings = GripSettings()


@dataclass(frozen=True)
class Workspace:
    root: Path

    @cached_property
    def config(self) -> Config:
        path = self.root / "robotd.toml"
        return read(Config, path) if path.exists() else Config()

    @property
    def sessions(self) -> Path:
        return self.root / "sessions"

    def require_unused(self, session: str) -> None:
        if any((self.sessions / session).glob("run-*")):
            raise RobotdError(f"sessions/{session} already holds runs. Choose another --session.")

    def path(self, written: str) -> Path:
        return self.root / Path(written).expanduser()

    def source(self, camera: CameraConfig) -> int | str:
        written = str(camera.source)
        if written.isdecimal():
            return int(written)
        return written if written.startswith("ipc://") else str(self.path(written))

    def settings(self) -> Settings:
        path = self.root / "skills" / "rescue.toml"
        skill = read(SkillFile, path) if path.exists() else SkillFile()
        return Settings(grip=skill.grip, watcher=self.config.watcher)

    def policy(self, name: str) -> PolicySpec:
        """A policy by its name in policies/, or by the path of its file."""
        if name == PRACTICE:
            return PolicySpec(name=name)
        folder = self.root / "policies"
        given = Path(name) if name.endswith(".toml") else Path(f"{name}.toml")
        path = next((p for p in (folder / given, self.path(str(given))) if p.is_file()), None)
        if path is None:
            valid = ", ".join([*sorted(file.stem for file in folder.glob("*.toml")), PRACTICE])
            raise RobotdError(f"There is no policies/{given}. Valid policies: {valid}.")
        return check(PolicySpec, {"name": path.stem, "file": read(PolicyFile, path)}, str(path))
