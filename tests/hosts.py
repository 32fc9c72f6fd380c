"""Stand-ins on loopback for the hosted APIs. Each speaks its provider's wire format, and refuses what that refuses."""

import json
import math
import re
import threading
from typing import NamedTuple

import pytest

from tests import server
from venire import dispatch, egress

KEY = "sk-test-4f9c1e7a"
MODELS = {
    "openai": "gpt-4.1-mini",
    "anthropic": "claude-sonnet-5",
    "gemini": "gemini-3.5-flash",
    "openrouter": "moonshotai/kimi-k2",
    "ollama": "llama3.2",
}
KEY_NAMES = {provider: f"{provider.upper()}_API_KEY" for provider in MODELS if provider != "ollama"}
REFUSED = {
    "openai": {"prefixItems", "oneOf", "uniqueItems"},
    "anthropic": {"prefixItems", "oneOf", "uniqueItems", "minimum", "maximum", "maxItems", "minLength", "maxLength"},
    "gemini": {"const", "pattern", "minLength", "maxLength", "uniqueItems"},
}
ENDINGS = {
    "anthropic": {"stop": "end_turn", "length": "max_tokens", "refused": "refusal"},
    "gemini": {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"},
}
ERRORS = {  # OpenAI's code, Anthropic's type and Gemini's status
    400: ("invalid_value", "invalid_request_error", "INVALID_ARGUMENT"),
    401: ("invalid_api_key", "authentication_error", "UNAUTHENTICATED"),
    404: ("model_not_found", "not_found_error", "NOT_FOUND"),
    429: ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"),
    503: ("server_error", "overloaded_error", "UNAVAILABLE"),
}


@pytest.fixture(autouse=True)
def sealed(monkeypatch, tmp_path):
    """No test finds a real key, a provider's real address or a real `claude`."""
    for name in (*KEY_NAMES.values(), "GOOGLE_API_KEY", *egress.URL_VARIABLES.values()):
        monkeypatch.delenv(name, raising=False)
    for provider in egress.USUAL_URLS:
        monkeypatch.setitem(egress.USUAL_URLS, provider, f"http://127.0.0.1:9/{provider}")
    monkeypatch.setattr("venire.seats.keys.FILE", tmp_path / ".env")
    monkeypatch.setattr("venire.seats.claude_cli.COMMAND", "stand-in-claude")


@pytest.fixture
def hosting(sealed, monkeypatch):
    """Starts a stand-in for a provider, with the right key in the environment and no pauses between retries."""
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", (0, 0))
    for name in KEY_NAMES.values():
        monkeypatch.setenv(name, KEY)
    hosts = []
    yield lambda provider: hosts.append(Host(provider).__enter__()) or hosts[-1]
    for host in hosts:
        host.__exit__()


@pytest.fixture(params=MODELS)
def host(request, hosting):
    return hosting(request.param)


class Call(NamedTuple):
    prompt: str
    schema: dict | None
    max_tokens: int
    body: dict


class Said(NamedTuple):
    text: str = ""
    ending: str = "stop"  # stop, length, refused, or the provider's own word
    tokens: tuple[int, int] = (100, 10)
    top: dict | None = None  # the likeliest first tokens
    cost: float | None = None  # as OpenRouter reports it


def parts_of(schema):
    yield schema
    for inner in (
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", ()),
        *filter(None, [schema.get("items")]),
    ):
        yield from parts_of(inner)


def usual(call):
    """Yes for a row that says "good"; A in a comparison; otherwise the first option."""
    options = json.loads("[" + re.findall(r'one of these [^:]*: (".*")', call.prompt)[-1] + "]")
    vote = ("yes" if "good" in call.prompt else "no") if "yes" in options else options[0]
    return Said(json.dumps({"answer": vote}) if call.schema else vote)


class Handler(server.Handler):
    def do_GET(self):
        self.server.headers.append(dict(self.headers))
        self.answer(*self.server.lookup(self.path, self.key))

    def do_POST(self):
        self.server.headers.append(dict(self.headers))
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(*self.server.complete(self.path, body, self.key))

    @property
    def key(self):
        own = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(self.server.provider, "Authorization")
        return self.headers.get(own, self.headers.get("Authorization", "")).removeprefix("Bearer ")


class Host(server.Server):
    """`reply` is given each `Call`, and returns a `Said`, or a status, a body and perhaps headers."""

    def __init__(self, provider):
        super().__init__(Handler)
        self.provider, self.model, self.reply = provider, MODELS[provider], usual
        self.url = self.url if provider in ("openai", "openrouter") else self.url.removesuffix("/v1")
        self.calls, self.headers, self.listed = [], [], {}
        self.busy = self.busiest = 0
        self.window, self._counting = 4096, threading.Lock()

    def member(self, **settings):
        return {"id": f"{self.provider}:{self.model}", "url": self.url, **settings}

    def error(self, status, message="no", code=None):
        openai, anthropic, gemini = ERRORS[status]
        return status, {
            "anthropic": {"type": "error", "error": {"type": anthropic, "message": message}},
            "gemini": {"error": {"code": status, "message": message, "status": gemini}},
            "openrouter": {"error": {"code": status, "message": message}},
        }.get(self.provider, {"error": {"message": message, "type": code or anthropic, "code": code or openai}})

    def lookup(self, path, key):
        public = self.provider == "ollama" or (self.provider, path) == ("openrouter", "/v1/models")
        if key != KEY and not public:
            return self._wrong_key(key)
        loaded = [{"name": f"{self.model}:latest", "context_length": self.window}] if self.calls else []
        found = {
            ("openai", "/v1/models"): {"object": "list", "data": [{"id": self.model, "object": "model"}]},
            ("anthropic", f"/v1/models/{self.model}"): {"id": self.model, "max_input_tokens": 200_000, **self.listed},
            ("gemini", f"/v1beta/models/{self.model}"): {"name": f"models/{self.model}", "inputTokenLimit": 1 << 20},
            ("openrouter", "/v1/key"): {"data": {"limit": None}},
            ("openrouter", "/v1/models"): {"data": [{
                "id": self.model, "context_length": 131_072, "pricing": {"prompt": "0.000002", "completion": "0.00001"},
                "supported_parameters": ["max_tokens", "temperature", "structured_outputs"], **self.listed,
            }]},
            ("ollama", "/api/ps"): {"models": loaded},
            ("ollama", "/api/tags"): {"models": [{"name": f"{self.model}:latest", "digest": "a80c", **self.listed}]},
        }.get((self.provider, path))  # fmt: skip
        return (200, found) if found else self.error(404)

    def complete(self, path, body, key):
        if key != KEY and self.provider != "ollama":
            return self._wrong_key(key)
        if (self.provider, path) == ("ollama", "/api/chat"):
            long = body["truncate"] is False and len(server.prompt_of(body)) > 4 * self.window
            return (400, {"error": "the input length exceeds the context length"}) if long else (200, {"done": True})
        self.calls.append(call := self._call(path.partition("?")[0], body))
        if call.schema and (problem := self._refusal(call.schema)):
            return self.error(400, f"Invalid schema: {problem}")
        with self._counting:
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
        said = self.reply(call)
        with self._counting:
            self.busy -= 1
        return (200, self._completion(said, body)) if isinstance(said, Said) else said

    def _wrong_key(self, key):
        if self.provider == "gemini":
            return 400, {
                "error": {"code": 400, "status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}
            }
        return self.error(401, f"Incorrect API key provided: {key[:8]}***")

    def _call(self, path, body):
        if self.provider == "gemini":
            assert path == f"/v1beta/models/{self.model}:generateContent"
            texts, config = (
                [part["text"] for turn in body["contents"] for part in turn["parts"]],
                body["generationConfig"],
            )
            return Call("\n".join(texts), config.get("responseJsonSchema"), config["maxOutputTokens"], body)
        if self.provider == "anthropic":
            assert path == "/v1/messages" and body["messages"][-1]["role"] == "user"
            texts = [part["text"] for turn in body["messages"] for part in turn["content"]]
            schema = body.get("output_config", {}).get("format", {}).get("schema")
            return Call("\n".join(texts), schema, body["max_tokens"], body)
        assert path == "/v1/chat/completions"
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        limit = body["max_completion_tokens" if self.provider == "openai" else "max_tokens"]
        return Call(server.prompt_of(body), schema, limit, body)

    def _refusal(self, schema):
        for part in parts_of(schema):
            if unknown := [key for key in part if key in REFUSED.get(self.provider, ()) or key.startswith("x-")]:
                return f"{unknown[0]} is not supported"
            if "type" not in part and "anyOf" not in part:
                return "a schema must have a type"
            if "properties" in part and self.provider in ("openai", "anthropic") and part["additionalProperties"]:
                return "an object must be closed"
            if self.provider == "openai" and set(part.get("properties", ())) != set(part.get("required", ())):
                return "every field must be required"
            if self.provider == "openai" and "\\" in json.dumps(part.get("enum"), ensure_ascii=False):
                return "an escape is not allowed in a string literal"
        return None

    def _completion(self, said, body):
        ending = ENDINGS.get(self.provider, {"refused": "content_filter"}).get(said.ending, said.ending)
        tokens_in, tokens_out = said.tokens
        if self.provider == "anthropic":
            return {
                "id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "stop_reason": ending,
                "content": [{"type": "text", "text": said.text}],
                "usage": {"input_tokens": tokens_in, "output_tokens": tokens_out},
            }  # fmt: skip
        if self.provider == "gemini":  # which counts thinking apart
            usage = {"promptTokenCount": tokens_in, "candidatesTokenCount": 1, "thoughtsTokenCount": tokens_out - 1}
            candidate = {"content": {"role": "model", "parts": [{"text": said.text}]}, "finishReason": ending}
            return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": self.model}
        top = [
            {"token": token, "logprob": math.log(p), "bytes": [*token.encode()]}
            for token, p in (said.top or {}).items()
        ]
        logprobs = {"content": [{**top[0], "top_logprobs": top}]} if top and body.get("logprobs") else None
        choice = {"index": 0, "message": {"role": "assistant", "content": said.text}, "finish_reason": ending}
        routed = {"provider": "Some host"} if self.provider == "openrouter" else {}
        return {
            "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": self.model, **routed,
            "choices": [{**choice, "logprobs": logprobs}],
            "usage": {
                "prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": sum(said.tokens),
                **({"cost": said.cost} if said.cost else {}),
            },
        }  # fmt: skip
