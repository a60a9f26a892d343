"""A workspace folder: its configuration, settings, policies and sessions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field

from robotd.errors import RobotdError
from robotd.protocol.checked import Address, Checked, Name, check
from robotd.protocol.sessions import EXPERT, PRACTICE, PolicyFile, PolicySpec
from robotd.protocol.settings import GripSettings, Settings, WatcherSettings
from robotd.workspace.files import read, update_toml

SETTINGS_FILES = {"grip": "skills/rescue.toml", "watcher": "robotd.toml"}


class ArmConfig(Checked):
    port: str
    calibration: str
    table: str = "calibration/table.json"


class LeaderConfig(Checked):
    port: str
    calibration: str


class CameraConfig(Checked):
    source: int | str
    width: int = Field(default=640, ge=16, le=4096)
    height: int = Field(default=480, ge=16, le=4096)
    # Clockwise. The size is that after it, as in LeRobot.
    rotation: Literal[0, 90, 180, 270, -90] = 0


class AccessConfig(Checked):
    group: str | None = None  # its members may use the local sockets too
    tcp: Address | None = None  # HOST:PORT for commands; the stream is on the next port


class RecordingConfig(Checked):
    keep_free_mb: int = Field(default=250, ge=100)  # with less on the disk, no run starts


class TwinConfig(Checked):
    seed: int | None = Field(default=None, ge=0)  # without it, each --seed has a twin of its own


class Config(Checked):
    version: Literal[1] = 1
    arm: ArmConfig | None = None
    leader: LeaderConfig | None = None
    cameras: dict[Name, CameraConfig] = Field(default={}, max_length=8)
    watcher: WatcherSettings = WatcherSettings()
    recording: RecordingConfig = RecordingConfig()
    access: AccessConfig = AccessConfig()
    twin: TwinConfig = TwinConfig()


class SkillFile(Checked):
    version: Literal[1] = 1
    skill: Name | None = None  # skills/NAME.py, instead of the built-in rescue
    grip: GripSettings = GripSettings()


@dataclass(frozen=True)
class Workspace:
    root: Path
    instead: Config | None = None  # of its robotd.toml

    @cached_property
    def config(self) -> Config:
        path = self.root / "robotd.toml"
        return self.instead or (read(Config, path) if path.exists() else Config())

    @property
    def arm(self) -> ArmConfig:
        if self.config.arm is None:
            raise RobotdError(
                f"{self.root / 'robotd.toml'} names no arm. Run `robotd init`, or use --twin."
            )
        return self.config.arm

    @property
    def sizes(self) -> dict[str, tuple[int, int]]:
        return {name: (each.width, each.height) for name, each in self.config.cameras.items()}

    def twin_for(self, seed: int) -> int:
        """The seed of the twin on which a session with this seed runs."""
        return seed if self.config.twin.seed is None else self.config.twin.seed

    @property
    def sessions(self) -> Path:
        return self.root / "sessions"

    @property
    def keys(self) -> Path:
        return self.root / "keys"

    def last_run(self, session: str) -> int:
        """The highest number that any of its files has, whole or not."""
        names = (path.name for path in (self.sessions / session).glob("run-*"))
        return max((int(n[1]) for name in names if (n := re.match(r"run-(\d+)", name))), default=0)

    def path(self, written: str) -> Path:
        return self.root / Path(written).expanduser()

    def source(self, camera: CameraConfig) -> int | str:
        written = str(camera.source)
        if written.isdecimal():
            return int(written)
        return written if written.startswith("ipc://") else str(self.path(written))

    def skill_file(self) -> SkillFile:
        path = self.root / SETTINGS_FILES["grip"]
        return read(SkillFile, path) if path.exists() else SkillFile()

    def settings(self) -> Settings:
        return Settings(grip=self.skill_file().grip, watcher=self.config.watcher)

    def save(self, values: Mapping[str, float]) -> None:
        """Settings by their dotted names, each into its file. Comments stay."""
        for section, name in SETTINGS_FILES.items():
            keys = {k.partition(".")[2]: v for k, v in values.items() if k.startswith(section)}
            if keys:
                update_toml(self.root / name, section, keys)

    def policy_names(self) -> list[str]:
        own = sorted(file.stem for file in self.root.glob("policies/*.toml"))
        return list(dict.fromkeys([*own, PRACTICE, EXPERT]))

    def policy(self, name: str) -> PolicySpec:
        """A policy by its name in policies/, or by the path of its file."""
        if name == PRACTICE:
            return PolicySpec(name=name)
        folder = self.root / "policies"
        given = Path(name) if name.endswith(".toml") else Path(f"{name}.toml")
        path = next((p for p in (folder / given, self.path(str(given))) if p.is_file()), None)
        if path is None and name == EXPERT:
            return PolicySpec(name=name, expert=True)
        if path is None:
            valid = ", ".join(self.policy_names())
            raise RobotdError(f"There is no policies/{given}. Valid policies: {valid}.")
        return check(PolicySpec, {"name": path.stem, "file": read(PolicyFile, path)}, str(path))
