"""The Python client; docs/client.md describes it."""

from robotd.client.client import Client
from robotd.client.stream import Sample
from robotd.errors import RobotdError

__all__ = ["Client", "RobotdError", "Sample"]
