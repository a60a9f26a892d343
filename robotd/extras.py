"""The parts of robotd that need more than the base install."""

from importlib.util import find_spec

from robotd.errors import RobotdError

MODULES = {
    "inference": ("lerobot", "torch", "transformers"),
    "remote": ("lerobot", "zenoh", "msgpack"),
    "datasets": ("av", "matplotlib", "pandas", "pyarrow"),
}


def require(extra: str) -> None:
    if missing := [name for name in MODULES[extra] if not find_spec(name)]:
        raise RobotdError(
            f"This needs {missing[0]}, from the `{extra}` extra. In robotd's checkout, run "
            f"`make inference`, or for that extra alone `pip install '.[{extra}]'`."
        )
