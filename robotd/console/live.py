"""The routes for the daemon as it is now."""

import asyncio
from pathlib import Path
from typing import Literal

from aiohttp import web

from robotd.client import Client
from robotd.console.feed import Feed
from robotd.console.replies import as_json, with_pictures
from robotd.console.starter import Start, Starter
from robotd.protocol.checked import Checked, Name, check
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.settings import Settings
from robotd.workspace.config import Workspace


class Since(Checked):
    after: int = 0
    pictures: bool = True


class Order(Checked):
    op: Literal["stop", "resume", "cancel", "takeover", "handback", "home", "park"]


class Change(Checked):
    values: dict[str, float]
    save: bool = False


class Verdict(Checked):
    verdict: str
    run: int
    session: Name
    note: str = ""


class Live:
    def __init__(self, workspace: Path) -> None:
        self._root, self._client = workspace, Client(workspace)
        self._feed, self.starter = Feed(self._client), Starter(workspace)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/live", self._live),
            web.get("/api/workspace", self._workspace),
            web.post("/api/order", self._order),
            web.post("/api/set", self._set),
            web.post("/api/mark", self._mark),
            web.post("/api/start", self._start),
        ]

    async def _live(self, request: web.Request) -> web.Response:
        since, feed, starter = (
            check(Since, dict(request.query), "Bad query"),
            self._feed,
            self.starter,
        )
        frames = await feed.frames_after(since.after)
        data = {
            "count": feed.count,
            "frames": frames,
            "status": feed.status,
            "problem": feed.problem,
            "starter": {"busy": starter.busy, "said": starter.said, "failed": starter.failed},
        }
        latest = feed.latest if frames and since.pictures else None
        return with_pictures(data, [latest.jpegs] if latest else [])

    async def _workspace(self, _request: web.Request) -> web.Response:
        workspace = Workspace(self._root)
        return as_json(
            {
                "name": self._root.name,
                "policies": workspace.policy_names(),
                "has_arm": bool(workspace.config.arm),
                "saved": workspace.settings(),
                "schema": Settings.model_json_schema(),
            }
        )

    async def _order(self, request: web.Request) -> web.Response:
        order = await _body(request, Order)
        if order.op == "stop":
            Endpoints.of(self._root).ring()  # now: every thread may be busy with a recording
            session = self._feed.status and self._feed.status.session
            if self.starter.busy and not (session and session.active):
                self.starter.call_off()  # there may be no daemon yet to hear the bell
                if not await asyncio.to_thread(self._client.running):
                    return as_json({})
        return as_json(await asyncio.to_thread(self._client.ask, order.op))

    async def _set(self, request: web.Request) -> web.Response:
        change = await _body(request, Change)
        return as_json(await asyncio.to_thread(self._client.set, change.values, change.save))

    async def _mark(self, request: web.Request) -> web.Response:
        given = await _body(request, Verdict)
        await asyncio.to_thread(self._client.mark, **given.model_dump())
        return as_json({})

    async def _start(self, request: web.Request) -> web.Response:
        self.starter.start(await _body(request, Start))
        return as_json({})


async def _body[T: Checked](request: web.Request, model: type[T]) -> T:
    try:
        data = await request.json()
    except (ValueError, LookupError, RecursionError):
        raise web.HTTPBadRequest(text="That is not JSON.") from None
    return check(model, data, "Not done")
