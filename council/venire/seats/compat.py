"""A model behind any OpenAI-compatible URL."""

import math
import time
from typing import Any

from venire.config import SeatConfig
from venire.seats import Failure, SeatFacts
from venire.seats.connection import AbsentError, Connection
from venire.seats.logprobs import TOP, WORTH_FOLLOWING, Token, reading_of
from venire.seats.single import SingleSeat, billed
from venire_serving import schema
from venire_serving.contract import Message, Outcome, Read, Reading, Write, Writing

PAID_REQUESTS = 8  # the most for one read at a seat with a price, so that a read has a worst case
Used = list[tuple[int, int]]  # each request's tokens in and out


class CompatSeat(SingleSeat):
    def __init__(self, config: SeatConfig) -> None:
        self._config, self._connection = config, Connection(config, str(config.url))
        self._paid = any(config.prices or ())

    async def open(self) -> SeatFacts:
        listed = await self._connection.open()
        context = listed.get("max_model_len") or (listed.get("meta") or {}).get("n_ctx")  # vLLM's, llama.cpp's
        return SeatFacts(context=context, batched=False, read_requests=PAID_REQUESTS)

    async def close(self) -> None:
        await self._connection.close()

    async def _read(self, read: Read) -> Outcome:
        used = Used()
        try:
            if listed := await self._next_tokens(read, "", used):
                outcome = reading_of(await self._masses(read, "", listed, used), listed)
            else:
                choice = await self._continue(read, "", {"max_tokens": read.max_tokens}, used)
                outcome = Reading.named((choice["message"]["content"] or "").removeprefix(read.opening), read.options)
        except AbsentError as error:
            if used and isinstance(error.absence, Failure):
                error.absence.used = error.absence.used and _total([*used, error.absence.used])
            raise
        return billed(outcome, *_total(used))

    async def _write(self, write: Write) -> Writing:
        """No seed is sent, as some servers fail on a batch of seeded requests."""
        sampling, started = write.sampling, time.perf_counter()
        fields = {"temperature": sampling.temperature, "top_p": sampling.top_p, **self._constraint(write)}
        try:
            choice, usage = await self._complete(write.messages, {**fields, "max_tokens": sampling.max_tokens})
        except AbsentError as error:
            if error.absence.kind != "too_long":
                raise
            choice, usage = await self._complete(write.messages, fields)  # it then gives what room it has: less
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

    async def _next_tokens(self, read: Read, written: str, used: Used) -> list[Token]:
        """Empty if the server gives no probabilities."""
        choice = await self._continue(read, written, {"max_tokens": 1, "logprobs": True, "top_logprobs": TOP}, used)
        listed = ((choice.get("logprobs") or {}).get("content") or [{}])[0].get("top_logprobs") or []
        return [Token(bytes(one.get("bytes") or one["token"].encode()), math.exp(one["logprob"])) for one in listed]

    async def _masses(self, read: Read, written: str, listed: list[Token], used: Used) -> list[float]:
        """Each option's probability, once the reply holds `written` and `listed` may come next."""
        masses = [0.0] * len(read.options)
        for token in listed:
            owners, certain = token.owners(written, read.options)
            if certain:
                masses[owners[0]] += token.probability
            elif owners and token.probability >= WORTH_FOLLOWING and (text := token.text()):
                if self._paid and len(used) == PAID_REQUESTS:
                    raise AbsentError(Failure("red_flag", f"{len(used)} requests did not tell the options apart"))
                following = await self._next_tokens(read, written + text, used)
                deeper = await self._masses(read, written + text, following, used)
                masses = [mass + token.probability * more for mass, more in zip(masses, deeper, strict=True)]
        return masses

    async def _continue(self, read: Read, written: str, fields: dict[str, Any], used: Used) -> Any:
        messages, opening = read.messages[: -1 if read.opening else None], read.opening + written
        if opening:
            messages = [*messages, Message(role="assistant", content=opening)]
            fields = {**fields, "continue_final_message": True, "add_generation_prompt": False}
        choice, tokens = await self._complete(messages, {"temperature": 0, **fields})
        used.append(tokens)
        return choice

    async def _complete(self, messages: list[Message], fields: dict[str, Any]) -> tuple[Any, tuple[int, int]]:
        """The reply's first choice, and its tokens in and out."""
        body = {"model": self._config.model, "chat_template_kwargs": {"enable_thinking": False}, "messages": messages}
        reply = await self._connection.post("chat/completions", {**body, **fields})
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        used = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        if (refusal := choice["message"].get("refusal")) or choice.get("finish_reason") == "content_filter":
            raise AbsentError(Failure("refused", str(refusal or "content filter")[:300], used if usage else None))
        return choice, used


def _total(used: Used) -> tuple[int, int]:
    return sum(tokens_in for tokens_in, _ in used), sum(tokens_out for _, tokens_out in used)
