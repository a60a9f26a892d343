"""Reading one TOML or JSON file into a checked record, and writing one whole or not at all."""

import json
import os
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.checked import check

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

MAX_BYTES = 1_000_000


def read[T: BaseModel](model: type[T], path: Path) -> T:
    return check(model, parse(path), str(path))


def parse(path: Path) -> object:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RobotdError(f"{path} is larger than 1 MB, so it is not the file meant.")
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise RobotdError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RobotdError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise RobotdError(f"{path} is not valid {path.suffix[1:].upper()}: {error}.") from None


def write(path: Path, text: str) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with fresh.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, fresh)
        fresh.replace(path)
    finally:
        fresh.unlink(missing_ok=True)


def editable(path: Path) -> "TOMLDocument":
    """With its comments, or new."""
    import tomlkit

    return tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "version = 1\n")


def update_toml(path: Path, table: str, values: Mapping[str, float]) -> None:
    document = editable(path)
    for key, value in values.items():
        document.setdefault(table, {})[key] = value
    write(path, document.as_string())


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f'"{key}" is given twice')
        found[key] = value
    return found
