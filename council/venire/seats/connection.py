"""HTTP to a seat's server. Every failure is a typed absence, or before any work, a set-up error."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable
from typing import Any, TypeVar

import httpx

from venire.config import SeatConfig
from venire.errors import SetupError, UnavailableError, nearest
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
        trusted = httpx.create_ssl_context()
        self._clients = [
            httpx.AsyncClient(headers=headers, timeout=self._config.timeout_s, trust_env=False, verify=trusted)
            for _ in range(self._config.concurrency)
        ]
        self._idle: asyncio.Queue[httpx.AsyncClient] = asyncio.Queue()
        for client in self._clients:
            self._idle.put_nowait(client)
        return await self._listing()

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        """A busy server that says when to come back is waited for, within the seat's timeout."""
        deadline = time.monotonic() + self._config.timeout_s
        while (response := await self._send(path, body)).status_code == 429:
            wait = response.headers.get("Retry-After", "")
            if not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                break
            await asyncio.sleep(max(int(wait), 0.1))
        if response.is_success:
            return response.json()
        text = response.text.replace(self._key, "[key]") if self._key else response.text
        passing = response.status_code in (408, 429) or response.is_server_error
        long = response.status_code == 413 or TOO_LONG.search(text)
        kind: AbsenceKind = "too_long" if long else "outage" if passing else "error"
        raise AbsentError(Absence(kind, f"status {response.status_code}: {text[:300]}"))

    async def _send(self, path: str, body: dict[str, Any]) -> httpx.Response:
        client = await self._idle.get()
        try:
            return await client.post(f"{self._url}/{path}", json=body)
        except httpx.HTTPError as error:
            kind: AbsenceKind = "timeout" if isinstance(error, httpx.TimeoutException) else "outage"
            raise AbsentError(Absence(kind, f"{self._url} gave no reply ({type(error).__name__})")) from error
        finally:
            self._idle.put_nowait(client)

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
