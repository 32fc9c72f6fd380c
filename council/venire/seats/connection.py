"""HTTP to a seat's server. Every failure is a typed absence, or before any work, a set-up error."""

import asyncio
import re
import time
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx

from venire import egress
from venire.config import SeatConfig
from venire.errors import KeyRefusedError, NoSuchModelError, UnavailableError, nearest
from venire.lanes import width
from venire.seats import Failure, keys
from venire_serving.contract import Absence, AbsenceKind

TOO_LONG = re.compile(r"context (length|size|window)|maximum.{0,20}length|(prompt|input) (is )?too long", re.IGNORECASE)
FLAGGED = re.compile("flagged|content management policy", re.IGNORECASE)
CONNECT_SECONDS = 30  # dispatch keeps the deadline for the reply
Result = TypeVar("Result")


class AbsentError(Exception):
    def __init__(self, absence: Absence) -> None:
        self.absence = absence


async def or_absent(call: Awaitable[Result]) -> Result | Absence:
    try:
        return await call
    except AbsentError as error:
        return error.absence
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return Absence("invalid", f"the reply is not in the form that was asked for ({error!r})"[:300])


def lost(error: BaseException) -> Failure:
    """A request that got as far as the server may have been charged for."""
    name = type(error).__name__
    return Failure("outage", f"the server gave no reply ({name})", (0, 0) if name.startswith("Connect") else None)


def rejected(status: int, text: str, headers: Mapping[str, str]) -> Failure:
    kind, wait = _kind(status, text), _seconds(headers.get("retry-after", ""))
    text = "the key was refused" if status == 401 else text  # some servers show a part of it
    lasting = kind == "error" and status in (401, 402, 403, 404)
    return Failure(kind, f"status {status}: {text[:300]}", retry_after=wait, lasting=lasting)


def _kind(status: int, text: str) -> AbsenceKind:
    if status == 413 or (status in (400, 422, 500) and TOO_LONG.search(text)):
        return "too_long"
    if status in (400, 403) and FLAGGED.search(text):
        return "refused"
    return "outage" if status in (408, 429) or status >= 500 else "error"


def _seconds(retry_after: str) -> float | None:
    """The header holds a number of seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return date and max(mktime_tz(date) - time.time(), 0)


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


async def look_up(config: SeatConfig, url: str, headers: Mapping[str, str], *, named: bool = False) -> Any:
    """A free request before any work. With `named`, the URL ends in the model's name."""
    seat = f"The seat {config.id} at {egress.endpoint(config)}"
    try:
        async with httpx.AsyncClient(timeout=CONNECT_SECONDS, trust_env=egress.may_use_proxy(config)) as client:
            response = await client.get(url, headers=headers)
    except httpx.HTTPError as error:
        raise UnavailableError(f"{seat} cannot be reached ({type(error).__name__}).") from None
    if (status := response.status_code) in (401, 403) or (status == 400 and "API_KEY_INVALID" in response.text):
        raise KeyRefusedError(f"{seat} answered {status}: its key is missing, wrong or expired.")
    if status == 404 and named:
        raise NoSuchModelError(f"{seat} has no such model; check the name, and that it has not been retired.")
    if not response.is_success:
        hint = "most such URLs end in /v1" if status == 404 else "redirects are not followed" if status < 400 else ""
        raise UnavailableError(f"{seat} answered {status} when asked for its models{hint and '; '}{hint}.")
    with as_listing(config):
        return response.json()


@contextmanager
def as_listing(config: SeatConfig) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        seat = f"The seat {config.id} at {egress.endpoint(config)}"
        raise UnavailableError(f"{seat} does not list its models as a server of its kind does.") from None


def among(config: SeatConfig, models: Mapping[str, Any], name: str | None = None) -> dict[str, Any]:
    """What a server lists of the seat's model."""
    if (name := name or config.model) not in models:
        hint = nearest(name, models) if models else "it has none."
        raise NoSuchModelError(f"The seat {config.id} at {egress.endpoint(config)} has no such model; {hint}")
    return dict(models[name])


async def listed(config: SeatConfig, url: str, key: str, name: str | None = None) -> dict[str, Any]:
    """The same, from a list in OpenAI's form."""
    listing = await look_up(config, f"{url}/models", bearer(key))
    with as_listing(config):
        return among(config, {str(model["id"]): model for model in listing["data"]}, name)


class Connection:
    def __init__(self, config: SeatConfig, url: str, *usual_key: str) -> None:
        self._clients: list[httpx.AsyncClient] = []
        self._config, self._url, self._usual_key = config, url.rstrip("/"), usual_key

    async def open(self) -> dict[str, Any]:
        """What the server lists of the seat's model."""
        self._key = keys.find(self._config, *self._usual_key)
        model = await listed(self._config, self._url, self._key)
        # With trust_env on, a proxy variable would carry an inside seat's prompts elsewhere.
        # A client for each lane: one pool's bookkeeping grows with the square of its connections.
        trusted, waits = httpx.create_ssl_context(), httpx.Timeout(None, connect=CONNECT_SECONDS)
        self._clients = [
            httpx.AsyncClient(headers=bearer(self._key), timeout=waits, trust_env=False, verify=trusted)
            for _ in range(width(self._config))
        ]
        self._idle: asyncio.Queue[httpx.AsyncClient] = asyncio.Queue()
        for client in self._clients:
            self._idle.put_nowait(client)
        return model

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        client = await self._idle.get()
        try:
            response = await client.post(f"{self._url}/{path}", json=body)
        except httpx.HTTPError as error:
            raise AbsentError(lost(error)) from error
        finally:
            self._idle.put_nowait(client)
        status = response.status_code
        if response.is_success:
            if not (fault := (reply := response.json()).get("error")):
                return reply
            code = fault.get("code") if isinstance(fault, dict) else None
            status = code if isinstance(code, int) else status
        raise AbsentError(rejected(status, keys.hidden(self._key, response.text), response.headers))
