"""Who gets an answer. Any web page that the user has open can send requests to this machine."""

import hmac
import os
import secrets
import socket
from ipaddress import ip_address
from pathlib import Path
from weakref import WeakSet

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


def new_token(host: str) -> str | None:
    return None if is_loopback(host) else secrets.token_urlsafe(24)


def guard(host: str, token: str | None) -> Middleware:
    machine = socket.gethostname().lower()
    names = {host.lower(), machine, f"{machine}.local"}
    vetted: WeakSet[object] = WeakSet()  # connections

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            asked = request.url.host or ""
        except ValueError:
            asked = ""
        # A stranger's name can be made to resolve to this machine. An address cannot.
        if not (is_loopback(asked) or (token and (asked in names or _is_address(asked)))):
            raise web.HTTPForbidden(text="Use the address that `robotd console` printed.")
        own = f"http://{request.host}"
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if request.headers.get("Origin", own) != own or (foreign and request.path != "/"):
            raise web.HTTPForbidden(text="Only the console's own page may ask this.")
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        if token:
            _admit(request, token)
        elif request.transport not in vetted:
            if _is_another_users(request):
                raise web.HTTPForbidden(text="This is another user's. Run `robotd console`.")
            vetted.add(request.transport)
        return await handler(request)

    return guarded


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _admit(request: web.Request, token: str) -> None:
    cookie = f"robotd-{request.url.port}"
    given = request.query.get("token") or request.cookies.get(cookie, "")
    if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
        raise web.HTTPUnauthorized(text="Open the whole address that `robotd console` printed.")
    if "token" in request.query and request.path == "/":  # out of the address bar
        onward = web.HTTPFound("/")
        onward.set_cookie(cookie, token, httponly=True, samesite="Lax")
        raise onward


def _is_another_users(request: web.Request) -> bool:
    """Loopback is open to every account on the machine. Linux lists who owns each socket."""
    ports = [f"{request.get_extra_info(end, (0, 0))[1]:04X}" for end in ("peername", "sockname")]
    tables = (table.read_text().splitlines() for table in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table)
    owners = {int(row[7]) for row in rows if [end[-4:] for end in row[1:3]] == ports}
    return bool(owners - {0, os.getuid()})


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
