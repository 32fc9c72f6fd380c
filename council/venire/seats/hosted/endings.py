"""Tells apart the ways in which a hosted call ends."""

from typing import Any

import httpx2
from pydantic_ai import ModelResponse
from pydantic_ai import exceptions as errors

from venire.seats import Failure, keys
from venire.seats.connection import AbsentError, lost, rejected
from venire_serving.contract import AbsenceKind, Logprob, Writing

KINDS: dict[type[Exception], AbsenceKind] = {
    errors.ModelContextWindowExceededError: "too_long",
    errors.ModelQuotaExceededError: "error",  # it comes as a 429, but waiting does not mend it
    errors.ContentFilterError: "refused",
    errors.ModelRateLimitError: "outage",
    errors.ModelUnavailableError: "outage",
    errors.ModelServerError: "outage",
    errors.ModelEmptyResponseError: "outage",
    errors.UnexpectedModelBehavior: "invalid",
}


def writing(response: ModelResponse) -> Writing:
    details, ending = response.provider_details or {}, response.finish_reason
    written = Writing(
        response.text or "", "length" if ending == "length" else "stop", response.usage.input_tokens,
        response.usage.output_tokens, thinking=response.thinking or "",
        logprobs=[_logprob(token) for token in details.get("logprobs") or ()], charged=float(details.get("cost") or 0),
    )  # fmt: skip
    why = str(details.get("refusal") or details.get("block_reason") or details.get("finish_reason"))
    if ending == "content_filter":
        raise AbsentError(Failure.after(written, "refused", why))
    if ending not in ("stop", "length"):
        kind: AbsenceKind = "outage" if why == "error" else "invalid"
        raise AbsentError(Failure.after(written, kind, f"the provider broke the reply off ({why})"))
    return written


def failure(error: Exception, key: str) -> Failure:
    if isinstance(error, errors.ModelConnectionError | httpx2.HTTPError):
        unsent = getattr(error, "phase", None) in ("pool", "connect")
        return Failure(*lost(error)) if unsent else lost(error)
    kind = next((kind for category, kind in KINDS.items() if isinstance(error, category)), None)
    if not isinstance(error, errors.ModelHTTPError):
        return Failure(kind or "error", keys.hidden(key, str(error))[:300], used=None)
    told = rejected(error.status_code, keys.hidden(key, str(error.body)), error.headers or {})
    lasting = told.lasting or isinstance(error, errors.ModelQuotaExceededError)
    return Failure(kind or told.kind, told.detail, retry_after=told.retry_after or error.retry_after, lasting=lasting)


def _logprob(token: dict[str, Any]) -> Logprob:
    return [(one["bytes"] or list(one["token"].encode()), one["logprob"]) for one in (token, *token["top_logprobs"])]
