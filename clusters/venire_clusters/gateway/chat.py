"""`/v1/chat/completions`, from one model or from a whole council."""

import json
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response, StreamingResponse

from venire import reports
from venire.protocols.catalogue import PROTOCOLS
from venire.seats import LANE
from venire_clusters.fleet import COUNCIL
from venire_clusters.gateway.chat_body import Chat
from venire_clusters.gateway.deliberating import Question, deliberate, summary
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_serving import wire
from venire_serving.contract import Absence, Logprob, Writing

FOR_COUNCILS = {"model", "messages", "stream", "stream_options", "response_format", "seed", "n"}
Pieces = AsyncGenerator[str | Writing]  # the text as it grows, and then the whole


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/chat/completions")
    async def complete(body: Chat) -> Response:
        """OpenAI's chat completion. A council's whole result is in the field `venire`."""
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": body.model}
        pieces = _council(service, body, head) if body.model.startswith(COUNCIL) else _model(service, body)
        first = await anext(pieces)  # so that a refusal still has its own status
        if body.stream:
            return StreamingResponse(_events(first, pieces, head, body), media_type="text/event-stream")
        *_, writing = [first, *[piece async for piece in pieces]]
        return JSONResponse({**head, "object": "chat.completion", **_ending(writing, body, "message")})

    return router


async def _model(service: Service, body: Chat) -> Pieces:
    service.models.listing(body.model)
    write, lane = wire.pack_write(body.write()), LANE.get()
    if not body.stream:
        yield _whole((await service.models.call("writes", body.model, {"writes": [write]}, lane))[0])
        return
    async for piece in service.models.stream(body.model, write, lane):
        yield piece if isinstance(piece, str) else _whole(piece)


def _whole(outcome: dict[str, Any]) -> Writing:
    if isinstance(written := wire.unpack_writing(outcome), Absence):
        raise RefusalError.of(written)
    return written


async def _council(service: Service, body: Chat, head: dict[str, Any]) -> Pieces:
    """The last message is the question, and those before it are a document."""
    if unsupported := sorted(body.model_fields_set - FOR_COUNCILS):
        raise RefusalError(422, f"A council's seats have their own settings, so it takes no {unsupported[0]}.")
    *earlier, last = (turn.message() for turn in body.messages)
    talk = "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in earlier)
    given: dict[str, Any] = {**_named(service, body.model), "question": last["content"], "seed": body.seed}
    given |= {"context": {"conversation": talk} if talk else {}, "schema": body.reply_schema()}
    run = await deliberate(service, Question.model_validate(given))
    if run.answer is None:
        raise RefusalError(502, f"The council gave no verdict: {run.failed_reason}. Its record is {run.id}.")
    words, head["venire"] = reports.words(run), summary(run)
    dissent = ["\n".join(f"{name}: {text}" for name, text in parts) for parts in words.dissent_lines()]
    sure = [words.text(run.confidence_note)] if run.confidence_note else []
    told = [words.answer(), *sure, *(f"Dissent. {item}" for item in dissent), *words.labels()]
    yield (text := "\n\n".join(told) if given["schema"] is None else run.answer)
    yield Writing(text, "stop", run.bill.tokens_in, run.bill.tokens_out)


def _named(service: Service, model: str) -> dict[str, str]:
    """council/NAME sits under its own protocol, and council/NAME/PROTOCOL under another."""
    whole = model.removeprefix(COUNCIL)
    name, _, protocol = whole.rpartition("/")
    if name and protocol in PROTOCOLS and whole not in [council.name for council in service.fleet.councils]:
        return {"council": name, "protocol": protocol}
    return {"council": whole or "?"}


async def _events(first: str | Writing, rest: Pieces, head: dict[str, Any], body: Chat) -> AsyncIterator[str]:
    def event(content: dict[str, Any]) -> str:
        return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **content})}\n\n"

    def grown(delta: dict[str, str]) -> str:
        return event({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})

    async with aclosing(rest):
        yield grown({"role": "assistant", "content": ""})
        try:
            while isinstance(first, str):
                yield grown({"content": first})
                first = await anext(rest)
        except RefusalError as refusal:
            yield f"data: {json.dumps(refusal.body())}\n\n"
            return
    ending = _ending(first, body, "delta")
    yield event({"choices": ending["choices"]})
    if body.stream_options.include_usage:
        yield event({"choices": [], "usage": ending["usage"]})
    yield "data: [DONE]\n\n"


def _ending(writing: Any, body: Chat, key: str) -> dict[str, Any]:
    message = {"role": "assistant", "content": writing.text} if key == "message" else {}
    message |= {"reasoning": writing.thinking} if writing.thinking else {}
    logprobs = {"content": list(map(_logprob, writing.logprobs))} if body.logprobs else None
    choice = {"index": 0, key: message, "finish_reason": writing.ending, "logprobs": logprobs}
    counts = writing.tokens_in, writing.tokens_out
    usage = {"prompt_tokens": counts[0], "completion_tokens": counts[1], "total_tokens": sum(counts)}
    return {"choices": [choice | ({"capped": writing.capped} if writing.capped else {})], "usage": usage}


def _logprob(listed: Logprob) -> dict[str, Any]:
    written, *best = (
        {"token": bytes(piece).decode(errors="replace"), "bytes": piece, "logprob": max(value, -9999.0)}
        for piece, value in listed
    )
    return {**written, "top_logprobs": best}
