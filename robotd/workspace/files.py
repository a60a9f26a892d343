"""Reading one TOML or JSON file into a checked record."""

import json
import tomllib
from pathlib import Path

from pydantic import BaseModel

from robotd.errors import RobotdError
from robotd.protocol.checked import check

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


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f'"{key}" is given twice')
        found[key] = value
    return found
