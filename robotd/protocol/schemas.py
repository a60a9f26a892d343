"""The JSON Schemas of the wire format. `python -m robotd.protocol.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from robotd.protocol.commands import Command, Reply
from robotd.protocol.frames import Event, Frame

MESSAGES: tuple[type[BaseModel], ...] = (Frame, Event, Command, Reply)
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, str]:
    """By file name."""
    found = {model.__name__.lower(): DIALECT | model.model_json_schema() for model in MESSAGES}
    return {f"{name}.json": json.dumps(schema, indent=1) + "\n" for name, schema in found.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text)
