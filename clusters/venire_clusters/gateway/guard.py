"""What every request passes before a route sees it. A refusal here costs no more than reading the headers."""

import asyncio
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import orjson
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from venire.seats import LANE
from venire.seats.fleet import LINK
from venire_clusters.gateway import keys
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_serving.contract import Lane

OPEN = ("/healthz", "/readyz")
MOST_STREAMS = 256
BODY_SECONDS = 120


class Guard:
    def __init__(self, app: ASGIApp, service: Service, known: keys.Keys) -> None:
        self._app, self._service, self._keys, self._limits = app, service, known, service.fleet.gateway
        self._busy = {working: set[int]() for working in (False, True)}  # the jobs' streams, and the work, under way
        service.metrics.busy.set_function(lambda: len(self._busy[True]))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN:
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 499

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._admit(scope, receive, noting)
        except RefusalError as refusal:
            await refusal.response()(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "path", "none")
            self._service.metrics.request(route, status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, working = Headers(scope=scope), scope["method"] == "POST" and not scope["path"].endswith("/cancel")
        self._check_names(headers)
        LANE.set(Lane(self._tenant(headers)))
        LINK.set(self._service.models)
        busy = self._busy[working] if working or scope["path"].endswith("/stream") else set()
        if len(busy) >= (self._limits.max_requests if working else MOST_STREAMS):
            raise RefusalError(429, "The gateway is at its limit of requests; try again shortly.")

        async def freeing(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                busy.discard(id(scope))  # or this caller's next request could find its own place still taken
            await send(message)

        busy.add(id(scope))
        try:
            await self._serve(scope, await self._body(headers, receive, working), receive, freeing)
        finally:
            busy.discard(id(scope))

    def _check_names(self, headers: Headers) -> None:
        """A web page can point its own name at this address, or post to it from elsewhere."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _is_ours(host, self._limits.hosts):
            raise RefusalError(403, "The Host header is not a name of this gateway; list it under gateway.hosts.")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}", *self._limits.origins):
            raise RefusalError(403, "Pages from that Origin may not call this gateway; list it under gateway.origins.")

    def _tenant(self, headers: Headers) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if not self._keys:
            return keys.tenant()
        if scheme.lower() != "bearer" or keys.digest(key.strip()) not in self._keys:
            raise RefusalError(401, "A valid API key is needed, as a Bearer token.")
        return self._keys[keys.digest(key.strip())]

    async def _body(self, headers: Headers, receive: Receive, working: bool) -> bytes:
        most, body, more = self._limits.max_body_mb * 2**20 if working else 1024, bytearray(), True
        declared = headers.get("content-length", "")
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while max(len(body), int(declared) if declared.isdecimal() else 0) <= most and more:
                    message = await receive()
                    body += message.get("body", b"")
                    more = message.get("more_body", False)
            if more or len(body) > most:
                raise RefusalError(413, f"A body may have {most:,.0f} bytes here.")
            orjson.loads(body or b"0")  # Python's own parser lets NaN and halves of characters through
        except TimeoutError:
            raise RefusalError(408, f"The body did not arrive within {BODY_SECONDS} s.") from None
        except orjson.JSONDecodeError as error:
            raise RefusalError(422, f"The body is not valid JSON: {error.msg}.") from None
        return bytes(body)

    async def _serve(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """The work is dropped if the caller leaves."""
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": body})
        work, left = asyncio.ensure_future(self._app(scope, messages.get, send)), asyncio.ensure_future(receive())
        left.add_done_callback(lambda _: work.cancel())
        try:
            await asyncio.wait([work])
        finally:
            left.cancel()
        if not work.cancelled():
            work.result()


def _is_ours(host: str, names: tuple[str, ...]) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", *map(str.lower, names)) or bool(ip_address(name))
    return False
