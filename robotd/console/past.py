"""The routes for recorded sessions. Each reads files, so it runs in a thread."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from pydantic import Field

from robotd.console.replies import as_json, with_pictures
from robotd.evaluation.history import history
from robotd.evaluation.page import page
from robotd.evaluation.report import build_report
from robotd.evaluation.results import Results
from robotd.evaluation.sheet import sheet
from robotd.protocol.checked import Checked, Name, check
from robotd.recording.folders import find_run, find_session
from robotd.recording.playback import Recording, read_pictures

LONGEST_CLIP_S = 2.0


class Where(Checked):
    session: Name = "none"
    run: int = 0
    from_s: float = Field(default=0, ge=-1, le=1e6)
    to_s: float = Field(default=0, ge=0, le=1e6)


class Past:
    def __init__(self, workspace: Path) -> None:
        self._sessions = workspace / "sessions"

    def routes(self) -> list[web.RouteDef]:
        handlers = {
            "/api/sessions": lambda _: as_json(history(self._sessions)[::-1]),
            "/api/sessions/{session}": lambda at: as_json(build_report(self._results(at))),
            "/api/sessions/{session}/{run}": self._run,
            "/api/sessions/{session}/{run}/pictures": self._pictures,
            "/reports/{session}.html": self._page,
            "/reports/{session}.csv": self._sheet,
        }
        return [_route(path, handler) for path, handler in handlers.items()]

    def _results(self, at: Where, with_pictures: bool = False) -> Results:
        return Results.read(find_session(self._sessions, at.session), with_pictures)

    def _file(self, at: Where) -> Path:
        return find_run(self._sessions, f"{at.session}/{at.run}")

    def _run(self, at: Where) -> web.Response:
        run = Recording.read(self._file(at))
        table = run.rig.for_drawing() if run.rig else None
        return as_json({"frames": run.frames, "table": table, "settings": run.header.settings})

    def _pictures(self, at: Where) -> web.Response:
        span_s = at.from_s, min(at.to_s, at.from_s + LONGEST_CLIP_S)
        return with_pictures({}, list(read_pictures(self._file(at), span_s=span_s)))

    def _page(self, at: Where) -> web.Response:
        results = self._results(at, with_pictures=True)
        return web.Response(text=page(build_report(results), results), content_type="text/html")

    def _sheet(self, at: Where) -> web.Response:
        return web.Response(text=sheet(build_report(self._results(at))), content_type="text/csv")


def _route(path: str, handler: Callable[[Where], web.Response]) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        where = check(Where, {**request.query, **request.match_info}, "Not found")
        return await asyncio.to_thread(handler, where)

    return web.get(path, handle)
