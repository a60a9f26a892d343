"""What `robotd doctor` says about one thing."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    subject: str
    text: str  # unless it is ok, it ends with the remedy
