"""HTTP to a seat's server. Every failure is a typed absence, or before any work, a set-up error."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx

from venire.config import SeatConfig
from venire.errors import SetupError, UnavailableError, nearest
from venire.lanes import width
from venire.seats import Failure
from venire_serving.contract import Absence, AbsenceKind

TOO_LONG = re.compile(r"context (length|size|window)|maximum.{0,20}length|too long", re.IGNORECASE)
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
        return Absence("invalid", f"the reply is not in the form that was asked for ({error!r})")


def lost(error: BaseException) -> Failure:
    """A request that got as far as the server may have been charged for."""
    name = type(error).__name__
    return Failure("outage", f"the server gave no reply ({name})", (0, 0) if name.startswith("Connect") else None)


def rejected(status: int, text: str, headers: Mapping[str, str], key: str) -> Failure:
    text = text.replace(key, "[key]") if key else text
    passing = status in (408, 429) or status >= 500
    kind: AbsenceKind = "too_long" if status == 413 or TOO_LONG.search(text) else "outage" if passing else "error"
    return Failure(kind, f"status {status}: {text[:300]}", retry_after=_seconds(headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float | None:
    """The header holds a number of seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return date and max(mktime_tz(date) - time.time(), 0)


class Connection:
    def __init__(self, config: SeatConfig, url: str, usual_key: str = "") -> None:
        self._clients: list[httpx.AsyncClient] = []
        self._config, self._url = config, url.rstrip("/")
        self._key = os.environ.get(config.api_key_env or usual_key, "").strip()
        if config.api_key_env and not self._key:
            raise SetupError(f"The seat {config.id} needs its key in {config.api_key_env}, which is not set.")

    async def open(self) -> dict[str, Any]:
        """What the server lists of the seat's model."""
        # With trust_env on, a proxy variable would carry an inside seat's prompts elsewhere.
        # A client for each lane: one pool's bookkeeping grows with the square of its connections.
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        trusted, waits = httpx.create_ssl_context(), httpx.Timeout(None, connect=30)  # dispatch keeps the deadline
        self._clients = [
            httpx.AsyncClient(headers=headers, timeout=waits, trust_env=False, verify=trusted)
            for _ in range(width(self._config))
        ]
        self._idle: asyncio.Queue[httpx.AsyncClient] = asyncio.Queue()
        for client in self._clients:
            self._idle.put_nowait(client)
        return await self._listing()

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
        if response.is_success:
            return response.json()
        raise AbsentError(rejected(response.status_code, response.text, response.headers, self._key))

    async def _listing(self) -> dict[str, Any]:
        seat = f"The seat {self._config.id} at {self._url}"
        try:
            response = await self._clients[0].get(f"{self._url}/models", timeout=30)
            models = {str(model["id"]): model for model in response.raise_for_status().json()["data"]}
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            hint = "check the key that api_key_env names" if status in (401, 403) else "most such URLs end in /v1"
            raise UnavailableError(f"{seat} answered {status} when asked for its models; {hint}.") from error
        except httpx.HTTPError as error:
            raise UnavailableError(f"{seat} cannot be reached ({type(error).__name__}).") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UnavailableError(f"{seat} does not list its models as an OpenAI-compatible server does.") from error
        if self._config.model not in models:
            raise UnavailableError(f"{seat} has no such model; {nearest(self._config.model, models)}")
        return dict(models[self._config.model])
