"""A model behind any OpenAI-compatible URL."""

import asyncio
import math
import os
import re
from collections.abc import Sequence
from typing import Any

import httpx

from venire.config import SeatConfig
from venire.errors import SetupError, nearest
from venire.seats import SeatFacts
from venire_serving.contract import Absence, Message, Outcome, Read, Reading
from venire_serving.options import spellings

TOP = 20  # log-probabilities asked for: the most that servers commonly give
WORTH_FOLLOWING = 0.01  # a token that begins several options is followed if it has this probability
DEEPEST = 8
HARD_VOTE_TOKENS = 24
TOO_LONG = re.compile(r"context (length|size|window)|maximum.{0,20}length|too long", re.IGNORECASE)


class _AbsentError(Exception):
    def __init__(self, absence: Absence) -> None:
        self.absence = absence


class CompatSeat:
    def __init__(self, config: SeatConfig) -> None:
        if not config.url:
            raise SetupError(f"The seat {config.id} needs a url, as in {config.id}@http://127.0.0.1:8000/v1.")
        self._config, self._url = config, config.url.rstrip("/")
        self._key = os.environ.get(config.api_key_env or "", "").strip()
        if config.api_key_env and not self._key:
            raise SetupError(f"The seat {config.id} needs its key in {config.api_key_env}, which is not set.")

    async def open(self) -> SeatFacts:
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
        await self._check_model()
        return SeatFacts()

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return list(await asyncio.gather(*map(self._read, reads)))

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()

    async def _check_model(self) -> None:
        seat = f"The seat {self._config.id} at {self._url}"
        try:
            response = await self._clients[0].get(f"{self._url}/models", timeout=30)
            names = [str(model["id"]) for model in response.raise_for_status().json()["data"]]
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            hint = "check the key that api_key_env names" if status in (401, 403) else "most such URLs end in /v1"
            raise SetupError(f"{seat} answered {status} when asked for its models; {hint}.") from error
        except httpx.HTTPError as error:
            raise SetupError(f"{seat} cannot be reached ({type(error).__name__}).") from error
        except (ValueError, KeyError, TypeError) as error:
            raise SetupError(f"{seat} does not list its models as an OpenAI-compatible server does.") from error
        if self._config.model not in names:
            raise SetupError(f"{seat} has no such model; {nearest(self._config.model, names)}")

    async def _read(self, read: Read) -> Outcome:
        try:
            masses = await self._masses(read, "", 0)
            if masses is None:
                choice = await self._complete(read, "", {"max_tokens": HARD_VOTE_TOKENS})
                return Reading.named((choice["message"]["content"] or "").removeprefix(read.opening), read.options)
        except _AbsentError as error:
            return error.absence
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return Absence("invalid", f"the reply is not a chat completion ({error!r})")
        return Reading.of(masses)

    async def _masses(self, read: Read, written: str, depth: int) -> list[float] | None:
        """Each option's probability once the reply holds `written`, or None if the server gives none."""
        choice = await self._complete(read, written, {"max_tokens": 1, "logprobs": True, "top_logprobs": TOP})
        listed = ((choice.get("logprobs") or {}).get("content") or [{}])[0].get("top_logprobs")
        if not listed:
            return None
        masses = [0.0] * len(read.options)
        for entry in listed:
            probability = math.exp(entry["logprob"])
            owners = _owners(written, entry, read.options)
            if len(owners) == 1:
                masses[owners[0]] += probability
            elif owners and probability >= WORTH_FOLLOWING and depth < DEEPEST and "\ufffd" not in entry["token"]:
                deeper = await self._masses(read, written + entry["token"], depth + 1) or []
                for option, mass in enumerate(deeper):
                    masses[option] += probability * mass
        # An option that is not listed is less likely than the last that is, but not impossible.
        unlisted = math.exp(min(entry["logprob"] for entry in listed)) / 2
        return [mass or min(unlisted, max(masses) / 2) for mass in masses] if not depth else masses

    async def _complete(self, read: Read, written: str, fields: dict[str, Any]) -> Any:
        messages, opening = read.messages[: -1 if read.opening else None], read.opening + written
        body = {"model": self._config.model, "temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}
        if opening:
            messages = [*messages, Message(role="assistant", content=opening)]
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        choice = (await self._post({**body, **fields, "messages": messages})).json()["choices"][0]
        if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
            raise _AbsentError(Absence("refused", str(choice["message"].get("refusal") or "content filter")[:300]))
        return choice

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        client = await self._idle.get()
        try:
            response = await client.post(f"{self._url}/chat/completions", json=body)
        except httpx.HTTPError as error:
            kind = "timeout" if isinstance(error, httpx.TimeoutException) else "outage"
            raise _AbsentError(Absence(kind, f"{self._url} gave no reply ({type(error).__name__})")) from error
        finally:
            self._idle.put_nowait(client)
        if response.is_success:
            return response
        text = response.text.replace(self._key, "[key]") if self._key else response.text
        passing = response.status_code in (408, 429) or response.is_server_error
        kind = "too_long" if TOO_LONG.search(text) else "outage" if passing else "error"
        raise _AbsentError(Absence(kind, f"status {response.status_code}: {text[:300]}"))


def _owners(written: str, entry: dict[str, Any], options: tuple[str, ...]) -> list[int]:
    """The options that the reply could still be once this token is added. Bytes, as a token may be part of a letter."""
    token = bytes(entry["bytes"]) if entry.get("bytes") else entry["token"].encode()
    reply = (written.encode() + token).lstrip(b" ")
    spelled = [[text.encode() for text in cases] for cases in spellings("", options)]
    begun = [
        option for option, cases in enumerate(spelled) if any(case.lower().startswith(reply.lower()) for case in cases)
    ]
    if begun and token and (reply or token == b" "):
        return begun
    ended = written.strip().casefold()  # "1" followed by anything but the "0" of "10"
    return [option for option, text in enumerate(options) if text.casefold() == ended]
