"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotd.errors import RobotdError

if TYPE_CHECKING:
    from robotd.client import Client

SEEDS = "Seeds the tube's poses, the order and the twin."
Seed = Annotated[int, typer.Option(min=0, help=SEEDS)]
Twin = Annotated[bool, typer.Option("--twin", help="Use the simulated arm.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Remote = Annotated[
    Path | None,
    typer.Option(envvar="ROBOTD_REMOTE", help="A key file from `robotd access add`, for TCP."),
]


def pairs(assignments: list[str], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise RobotdError(f"{assignment} has no value. Write it like {example}.")
        if found.get(key.strip(), value.strip()) != value.strip():
            raise RobotdError(f"{key.strip()} is given twice.")
        found[key.strip()] = value.strip()
    return found


def client_for(remote: Path | None) -> "Client":
    from robotd.client import Client

    return Client(key=remote)
