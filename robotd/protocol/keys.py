"""The file that lets another machine talk to a daemon over TCP."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from zmq.utils import z85

from robotd.protocol.checked import Checked


def _whole(key: str) -> str:
    if len(key) != 40 or not set(key.encode()) <= set(z85.Z85CHARS):
        raise ValueError("is not a whole key. Copy the file again")
    return key


class ClientKey(Checked):
    version: Literal[1] = 1
    host: str = Field(pattern=r"^[\w.-]+$", max_length=253)
    port: int = Field(ge=1, le=65534)  # for commands; the stream is on the next
    server: Annotated[str, AfterValidator(_whole)]  # the daemon's public CURVE key, in Z85
    secret: Annotated[str, AfterValidator(_whole)]  # this client's secret one
