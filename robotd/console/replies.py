"""The two kinds of answer that the page gets."""

from collections.abc import Mapping, Sequence

from aiohttp import web
from pydantic_core import to_json


def as_json(data: object, status: int = 200) -> web.Response:
    body = to_json(data, inf_nan_mode="null")
    return web.Response(body=body, status=status, content_type="application/json")


def with_pictures(data: Mapping[str, object], views: Sequence[Mapping[str, bytes]]) -> web.Response:
    """The JSON's length in four bytes, the JSON, then the JPEGs whose lengths its `sizes` gives."""
    sizes = [[(camera, len(jpeg)) for camera, jpeg in view.items()] for view in views]
    head = to_json({**data, "sizes": sizes}, inf_nan_mode="null")
    jpegs = (jpeg for view in views for jpeg in view.values())
    return web.Response(body=b"".join([len(head).to_bytes(4), head, *jpegs]))
