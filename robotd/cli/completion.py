"""What the shell offers after Tab, from the workspace in the current folder."""

from pathlib import Path


def policies() -> list[str]:
    from robotd.workspace.config import Workspace

    return Workspace(Path.cwd()).policy_names()


def sessions() -> list[str]:
    return sorted(folder.name for folder in Path().glob("sessions/*/"))


def settings() -> list[str]:
    from robotd.protocol.settings import Settings

    return list(Settings().flat())


def assignments() -> list[str]:
    return [f"{key}=" for key in settings()]


def verdicts() -> list[str]:
    from robotd.protocol.sessions import VERDICTS

    return list(VERDICTS)


def faults() -> list[str]:
    from robotd.protocol.injections import Injection

    return list(Injection.model_json_schema()["properties"]["kind"]["enum"])
