"""The parts of robotd that need more than the base install."""

from importlib.util import find_spec

from robotd.errors import RobotdError

MODULES = {
    "inference": ("lerobot", "torch", "transformers"),
    "lerobot": ("lerobot", "datasets", "rustypot"),
    "remote": ("lerobot", "zenoh", "msgpack"),
    "datasets": ("av", "matplotlib", "pandas", "pyarrow"),
}


def lacking(extra: str) -> str | None:
    """What is missing and how to get it, if anything is."""
    missing = next((name for name in MODULES[extra] if not find_spec(name)), None)
    return missing and (
        f"This needs {missing}, from the `{extra}` extra. In robotd's checkout, run `make "
        f"inference`. Elsewhere, install robotd again as before, with [{extra}] after its name."
    )


def require(extra: str) -> None:
    if missing := lacking(extra):
        raise RobotdError(missing)
