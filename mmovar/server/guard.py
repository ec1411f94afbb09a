"""Decide who may talk to the server, before any route sees the request."""

import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
}
_MOST_JSON_BYTES = 2**20
_NEEDS_TOKEN = """<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>mmovar</title><h1>This page needs its token</h1>
<p>Open the link that <code>mmovar serve</code> printed. It ends in <code>/?token=…</code>, and
changes with each start, unless <code>MMOVAR_TOKEN</code> is set.</p></html>
"""


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == 'localhost'


class Guard:
    """Check Host, Origin, the token and the body's size.

    Args:
        app: What to protect.
        token: What every request must carry, if anything.
        names: Host names to answer to, besides localhost. Another site could point its own name
            at this machine, which it can't do with an address.
        most_bytes: The largest body of each path that takes more than JSON.
    """

    def __init__(
        self, app: ASGIApp, token: str | None, names: Collection[str], most_bytes: dict[str, int]
    ) -> None:
        self._app, self._token, self._most_bytes = app, token, most_bytes
        self._names = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message['type'] == 'http.response.start':
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._answer(Request(scope)) if scope['type'] == 'http' else None
        await (answer or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope['path']
        host = headers.get('host', '')
        if not self._answers_to(host):
            return _refusal(400, f'This server is not {host!r}. Start it with --allow-host NAME.')
        origin = headers.get('origin')
        is_embedded = headers.get('sec-fetch-site') in ('cross-site', 'same-site') and path != '/'
        # A proxy may have changed Host. No other site's page can send this header, since a browser
        # would first ask for leave, and the page's own files hold nothing to hide.
        is_own = 'x-mmovar' in headers or (request.method == 'GET' and path.endswith('.js'))
        if is_embedded or not (is_own or origin in (None, f'http://{host}', f'https://{host}')):
            return _refusal(403, "Other sites' pages may not use this server.")
        if self._token:
            # Cookies don't tell ports apart, and one machine may run several servers.
            cookie = f'mmovar_{(request.scope.get("server") or ("", 0))[1]}'
            if path == '/' and self._is_token(request.query_params.get('token')):
                onward = RedirectResponse('./', 303)
                # With no path, the cookie is for a proxy's prefix, and not for its other sites.
                onward.set_cookie(cookie, self._token, path=None, httponly=True, samesite='lax')
                return onward
            bearer = headers.get('authorization', '').removeprefix('Bearer ')
            if not (self._is_token(bearer) or self._is_token(request.cookies.get(cookie))):
                if 'text/html' in headers.get('accept', ''):
                    return HTMLResponse(_NEEDS_TOKEN, 401)
                return _refusal(
                    401,
                    'This server needs its token. Open /?token=TOKEN, or send the header '
                    '"Authorization: Bearer TOKEN".',
                )
        if headers.get('content-type', '').startswith('multipart/'):
            return _refusal(415, 'Send the video itself as the body: curl --data-binary @FILE.')
        # With its length stated, no body can go on beyond it.
        if 'transfer-encoding' in headers:
            return _refusal(411, 'Send the header Content-Length.')
        most = self._most_bytes.get(path, _MOST_JSON_BYTES)
        if int(headers.get('content-length', 0)) > most:
            return _refusal(413, f'That is more than the limit of {most / 1e6:,.0f} MB. Send less.')
        return None

    def _answers_to(self, host: str) -> bool:
        try:
            name = urlsplit(f'//{host}').hostname or ''
        except ValueError:
            return False
        return is_loopback(name) or name in self._names or bool(self._token and _address(name))

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest(ascii(given), ascii(self._token))


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse(dict(detail=detail), status)
