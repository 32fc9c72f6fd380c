"""A model behind any OpenAI-compatible URL."""

import math
import time
from typing import Any

from venire.budget import FLOOR
from venire.config import SeatConfig
from venire.seats import Failure, SeatFacts
from venire.seats.connection import AbsentError, Connection
from venire.seats.logprobs import TOP, WORTH_FOLLOWING, Token, reading_of
from venire.seats.single import SingleSeat, billed, vote_in
from venire_serving import schema
from venire_serving.contract import Message, Outcome, Read, Write, Writing

PAID_REQUESTS = 8  # the most for one read at a seat with a price, so that a read has a worst case
Used = list[Writing]  # each request's reply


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
                return billed(reading_of(await self._masses(read, "", listed, used), listed), _total(used))
            await self._continue(read, "", {"max_tokens": read.max_tokens}, used)
        except AbsentError as error:
            if used and isinstance(failure := error.absence, Failure) and failure.used:
                failure.used = Failure.after(_total([*used, Writing("", "stop", *failure.used)]), *failure).used
            raise
        text = used[-1].text.removeprefix(read.opening).lstrip()
        return vote_in(_total(used)._replace(text=text, ending="stop" if "\n" in text else used[-1].ending), read)

    async def _write(self, write: Write) -> Writing:
        """No seed is sent, as some servers fail on a batch of seeded requests."""
        sampling, started = write.sampling, time.perf_counter()
        fields = {"temperature": sampling.temperature, "top_p": sampling.top_p, **self._constraint(write)}
        for limit in self._limits(sampling.max_tokens):
            try:
                _, writing = await self._complete(write.messages, {**fields, **limit})
                return writing._replace(seconds=time.perf_counter() - started)
            except AbsentError as error:
                if (absence := error.absence).kind != "too_long":
                    break
        raise AbsentError(absence)

    def _limits(self, most: int) -> list[dict[str, int]]:
        """To try in turn where the context is short. With none a server gives what room it has, at any price."""
        halves = [most >> times for times in range(1, most.bit_length()) if most >> times >= FLOOR]
        return [{"max_tokens": most}, *([{"max_tokens": half} for half in halves] if self._paid else [{}])]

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
        choice, writing = await self._complete(messages, {"temperature": 0, **fields})
        used.append(writing)
        return choice

    async def _complete(self, messages: list[Message], fields: dict[str, Any]) -> tuple[Any, Writing]:
        """The reply's first choice, as it came and as a writing."""
        body = {"model": self._config.model, "chat_template_kwargs": {"enable_thinking": False}, "messages": messages}
        reply = await self._connection.post("chat/completions", {**body, **fields})
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        message, ending = choice["message"], choice.get("finish_reason")
        used = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        writing = Writing(str(message.get("content") or ""), "length" if ending == "length" else "stop", *used)
        if message.get("refusal") or ending == "content_filter":
            raise AbsentError(Failure.after(writing, "refused", str(message.get("refusal") or "content filter")))
        if ending in ("error", "abort"):
            raise AbsentError(Failure.after(writing, "outage", f"the server broke the reply off ({ending})"))
        return choice, writing


def _total(used: Used) -> Writing:
    return Writing("", "stop", sum(one.tokens_in for one in used), sum(one.tokens_out for one in used))
