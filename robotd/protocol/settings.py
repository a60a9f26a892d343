"""The settings that can change while the daemon runs."""

from collections.abc import Mapping

from pydantic import Field

from robotd.errors import RobotdError
from robotd.protocol.checked import Checked, check


class GripSettings(Checked):
    squeeze: float = Field(default=4.0, ge=0.5, le=15)  # gripper units past contact
    aim: float = Field(default=0.12, ge=-0.3, le=0.4)  # tube lengths from the middle to the cap
    close_speed: float = Field(default=30.0, ge=5, le=60)  # gripper units a second
    lift_height_m: float = Field(default=0.08, ge=0.065, le=0.15)
    tries: int = Field(default=2, ge=1, le=5)


class WatcherSettings(Checked):
    stall_after_s: float = Field(default=4.0, ge=1, le=60)
    band: float = Field(default=3.0, ge=0.5, le=20)  # degrees, and gripper units


class Settings(Checked):
    grip: GripSettings = GripSettings()
    watcher: WatcherSettings = WatcherSettings()

    def flat(self) -> dict[str, float]:
        """Every setting under its dotted name."""
        sections = self.model_dump().items()
        return {f"{name}.{key}": value for name, keys in sections for key, value in keys.items()}

    def select(self, key: str) -> dict[str, float]:
        """One setting, or one section's."""
        found = {k: v for k, v in self.flat().items() if key in (k, k.partition(".")[0])}
        if not found:
            raise self._unknown(key)
        return found

    def changed(self, values: Mapping[str, str | float]) -> "Settings":
        """These settings with all of `values` applied, or an error and none of them."""
        data = self.model_dump()
        for dotted, value in values.items():
            if dotted not in self.flat():
                raise self._unknown(dotted)
            section, _, key = dotted.partition(".")
            data[section][key] = value
        return check(Settings, data, "Nothing was changed")

    def _unknown(self, key: str) -> RobotdError:
        return RobotdError(f"{key:.60} is not a setting. Valid: {', '.join(self.flat())}.")
