"""A model behind any OpenAI-compatible URL."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Any

from venire.config import SeatConfig
from venire.seats import SeatFacts
from venire.seats.connection import AbsentError, Connection, or_absent
from venire.seats.logprobs import Token, reading_of
from venire_serving import schema
from venire_serving.contract import Absence, Message, Outcome, Read, Reading, Write, Writing, Written

TOP = 20  # log-probabilities asked for: the most that servers commonly give
WORTH_FOLLOWING = 0.01  # a token that only may be an option is followed if it has this probability


class CompatSeat:
    def __init__(self, config: SeatConfig) -> None:
        self._config, self._connection = config, Connection(config, str(config.url))

    async def open(self) -> SeatFacts:
        listed = await self._connection.open()
        return SeatFacts(context=listed.get("max_model_len"), batched=False)

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return list(await asyncio.gather(*(or_absent(self._read(read)) for read in reads)))

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        return list(await asyncio.gather(*(or_absent(self._write(write)) for write in writes)))

    async def close(self) -> None:
        await self._connection.close()

    async def _read(self, read: Read) -> Outcome:
        used: list[int] = []
        if listed := await self._next_tokens(read, "", used):
            outcome = reading_of(await self._masses(read, "", listed, used), listed)
        else:
            choice = await self._continue(read, "", {"max_tokens": read.max_tokens}, used)
            outcome = Reading.named((choice["message"]["content"] or "").removeprefix(read.opening), read.options)
        return outcome._replace(tokens_in=sum(used)) if isinstance(outcome, Reading) else outcome

    async def _write(self, write: Write) -> Writing:
        """No seed is sent, as some servers fail on a batch of seeded requests."""
        sampling, started = write.sampling, time.perf_counter()
        fields = {"temperature": sampling.temperature, "top_p": sampling.top_p, **self._constraint(write)}
        try:
            choice, usage = await self._complete(write.messages, {**fields, "max_tokens": sampling.max_tokens})
        except AbsentError as error:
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
        reply = await self._connection.post("chat/completions", {**body, **fields})
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
            raise AbsentError(Absence("refused", str(choice["message"].get("refusal") or "content filter")[:300]))
        return choice, (int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))
