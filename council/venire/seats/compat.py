"""A model behind any OpenAI-compatible URL."""

import asyncio
import math
import os
import re
import time
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar

import httpx

from venire.config import SeatConfig
from venire.errors import SetupError, nearest
from venire.seats import SeatFacts
from venire.seats.logprobs import Token, reading_of
from venire_serving import schema
from venire_serving.contract import Absence, AbsenceKind, Message, Outcome, Read, Reading, Write, Writing, Written

TOP = 20  # log-probabilities asked for: the most that servers commonly give
WORTH_FOLLOWING = 0.01  # a token that only may be an option is followed if it has this probability
HARD_VOTE_TOKENS = 24
TOO_LONG = re.compile(r"context (length|size|window)|maximum.{0,20}length|too long", re.IGNORECASE)
Result = TypeVar("Result")


class _AbsentError(Exception):
    def __init__(self, absence: Absence) -> None:
        self.absence = absence


async def _or_absent(call: Awaitable[Result]) -> Result | Absence:
    try:
        return await call
    except _AbsentError as error:
        return error.absence
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return Absence("invalid", f"the reply is not a chat completion ({error!r})")


class CompatSeat:
    def __init__(self, config: SeatConfig) -> None:
        self._clients: list[httpx.AsyncClient] = []
        self._config, self._url = config, str(config.url).rstrip("/")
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
        return list(await asyncio.gather(*(_or_absent(self._read(read)) for read in reads)))

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        return list(await asyncio.gather(*(_or_absent(self._write(write)) for write in writes)))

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
        used: list[int] = []
        if listed := await self._next_tokens(read, "", used):
            outcome = reading_of(await self._masses(read, "", listed, used), listed)
        else:
            choice = await self._continue(read, "", {"max_tokens": HARD_VOTE_TOKENS}, used)
            outcome = Reading.named((choice["message"]["content"] or "").removeprefix(read.opening), read.options)
        return outcome._replace(tokens_in=sum(used)) if isinstance(outcome, Reading) else outcome

    async def _write(self, write: Write) -> Writing:
        """No seed is sent, as some servers fail on a batch of seeded requests."""
        sampling, started = write.sampling, time.perf_counter()
        fields = {"temperature": sampling.temperature, "top_p": sampling.top_p, **self._constraint(write)}
        try:
            choice, usage = await self._complete(write.messages, {**fields, "max_tokens": sampling.max_tokens})
        except _AbsentError as error:
            if error.absence.kind != "too_long":
                raise
            choice, usage = await self._complete(write.messages, fields)  # the server then gives what room it has
        return Writing(
            str(choice["message"]["content"] or ""), "length" if choice.get("finish_reason") == "length" else "stop",
            *usage, time.perf_counter() - started,
        )  # fmt: skip

    def _constraint(self, write: Write) -> dict[str, Any]:
        if write.schema is None:
            return {}
        reduced = schema.reduce(write.schema)
        if self._config.constrain == "grammar":
            from venire_serving import grammar  # which loads torch

            return {"structured_outputs": {"grammar": grammar.build(reduced, write.sampling.max_tokens).ebnf}}
        named = {"name": "reply", "schema": schema.portable(reduced)}
        return {"response_format": {"type": "json_schema", "json_schema": named}}

    async def _next_tokens(self, read: Read, written: str, used: list[int]) -> list[Token]:
        """Empty if the server gives no probabilities."""
        choice = await self._continue(read, written, {"max_tokens": 1, "logprobs": True, "top_logprobs": TOP}, used)
        listed = ((choice.get("logprobs") or {}).get("content") or [{}])[0].get("top_logprobs") or []
        return [Token(bytes(one.get("bytes") or one["token"].encode()), math.exp(one["logprob"])) for one in listed]

    async def _masses(self, read: Read, written: str, listed: list[Token], used: list[int]) -> list[float]:
        """Each option's probability, once the reply holds `written` and `listed` may come next."""
        masses = [0.0] * len(read.options)
        for token in listed:
            owners, certain = token.owners(written, read.options)
            if certain:
                masses[owners[0]] += token.probability
            elif owners and token.probability >= WORTH_FOLLOWING and (text := token.text()):
                following = await self._next_tokens(read, written + text, used)
                deeper = await self._masses(read, written + text, following, used)
                masses = [mass + token.probability * more for mass, more in zip(masses, deeper, strict=True)]
        return masses

    async def _continue(self, read: Read, written: str, fields: dict[str, Any], used: list[int]) -> Any:
        """Adds the prompt's length to `used`."""
        messages, opening = read.messages[: -1 if read.opening else None], read.opening + written
        if opening:
            messages = [*messages, Message(role="assistant", content=opening)]
            fields = {**fields, "continue_final_message": True, "add_generation_prompt": False}
        choice, (tokens_in, _) = await self._complete(messages, {"temperature": 0, **fields})
        used.append(tokens_in)
        return choice

    async def _complete(self, messages: list[Message], fields: dict[str, Any]) -> tuple[Any, tuple[int, int]]:
        """The reply's first choice, and its tokens in and out."""
        body = {"model": self._config.model, "chat_template_kwargs": {"enable_thinking": False}, "messages": messages}
        reply = (await self._post({**body, **fields})).json()
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
            raise _AbsentError(Absence("refused", str(choice["message"].get("refusal") or "content filter")[:300]))
        return choice, (int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        client = await self._idle.get()
        try:
            response = await client.post(f"{self._url}/chat/completions", json=body)
        except httpx.HTTPError as error:
            kind: AbsenceKind = "timeout" if isinstance(error, httpx.TimeoutException) else "outage"
            raise _AbsentError(Absence(kind, f"{self._url} gave no reply ({type(error).__name__})")) from error
        finally:
            self._idle.put_nowait(client)
        if response.is_success:
            return response
        text = response.text.replace(self._key, "[key]") if self._key else response.text
        passing = response.status_code in (408, 429) or response.is_server_error
        kind = "too_long" if TOO_LONG.search(text) else "outage" if passing else "error"
        raise _AbsentError(Absence(kind, f"status {response.status_code}: {text[:300]}"))
