"""The console's process."""

import asyncio
import os
import signal
import socket
import sys
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from robotd import children
from robotd.console.guard import add_headers, guard, new_token
from robotd.console.live import Live
from robotd.console.past import Past
from robotd.console.replies import as_json
from robotd.errors import RobotdError

USUAL_PORT = 8765
STATIC = Path(__file__).with_name("static")
MOST_BYTES = 16_384


def serve(workspace: Path, host: str = "127.0.0.1", port: int | None = None) -> None:
    """Until Ctrl-C or SIGTERM."""
    asyncio.run(_serve(workspace, host, _listen(host, port)))


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise RobotdError(f"Cannot listen there: {error}. Check --host and --port.") from None


async def _serve(workspace: Path, host: str, listener: socket.socket) -> None:
    address, port = listener.getsockname()[:2]
    token, live = new_token(address), Live(workspace)
    app = web.Application(middlewares=[guard(host, token), _explained], client_max_size=MOST_BYTES)
    app.on_response_prepare.append(add_headers)
    app.add_routes([web.get("/", _index), web.static("/static", STATIC)])
    app.add_routes([*live.routes(), *Past(workspace).routes()])
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=1)).setup()
    await web.SockSite(runner, listener).start()
    ending = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
    shown = f"[{address}]" if ":" in address else address
    shown = socket.gethostname() if ip_address(address).is_unspecified else shown
    print(f"Console: http://{shown}:{port}/{f'?token={token}' if token else ''}", flush=True)
    await ending.wait()
    await live.starter.end()  # Stop works until the arm is at rest
    await runner.cleanup()


async def _index(_request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


@web.middleware
async def _explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (RobotdError, OSError) as error:
        return as_json({"error": str(error)}, status=400)


if __name__ == "__main__":
    children.when_dismissed(lambda: os.kill(os.getpid(), signal.SIGTERM))
    serve(Path(sys.argv[1]))
