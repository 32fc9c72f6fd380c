"""A hosted model. A provider's module says how to look the model up, and how to make its SDK's client."""

import time
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar, cast

import httpx2
from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, SystemPromptPart, TextPart, UserPromptPart
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, ModelSchemaTooComplexError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from venire import egress
from venire.config import SeatConfig
from venire.errors import SetupError
from venire.prompts import options, repairs
from venire.seats import Enforced, Failure, SeatFacts, keys
from venire.seats.connection import CONNECT_SECONDS, AbsentError
from venire.seats.hosted import dialects, endings
from venire.seats.logprobs import TOP, first_token_reading
from venire.seats.single import ANSWER_TOKENS, SingleSeat, billed, vote_in
from venire_serving.contract import Message, Outcome, Read, Reading, Sampling, Write, Writing

OVERHEAD_TOKENS = 768  # the request for an option, and what a provider tells its model of a schema
TUNING = {"temperature": "temperature", "top_p": "top_p", "openai_logprobs": "logprobs"}
NEVER = 86_400  # seconds; dispatch keeps the deadline, and the SDKs want one of their own


class HostedSeat(SingleSeat):
    key_names: ClassVar[tuple[str, ...]] = ()
    dialect: ClassVar[Collection[str]] = dialects.BOUNDS  # the keywords that it takes beyond a schema's shape
    takes: set[str]  # among "temperature", "top_p", "logprobs" and "schema"

    def __init__(self, config: SeatConfig) -> None:
        self.config, self.url, self.key = config, egress.url(config).rstrip("/"), ""
        self.extras: dict[str, Any] = {}  # settings that every request carries
        self._http: httpx2.AsyncClient | None = None

    @abstractmethod
    async def look_up(self) -> SeatFacts:
        """Checks the key and the model's name with requests that cost nothing, and sets `takes`."""

    @abstractmethod
    def connect(self, http: httpx2.AsyncClient) -> Model:
        """With the SDK's own retries and tracing off."""

    async def open(self) -> SeatFacts:
        self.key = keys.find(self.config, *self.key_names, needed=bool(self.key_names))
        self._check_saved_url()
        facts = await self.look_up()
        self._http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(NEVER, connect=CONNECT_SECONDS), limits=httpx2.Limits(max_connections=None),
            trust_env=egress.may_use_proxy(self.config), follow_redirects=False,
        )  # fmt: skip
        self._model = self.connect(self._http)
        if self.config.constrain == "prompt" or not self._model.profile.get("supports_json_schema_output"):
            self.takes.discard("schema")
        room = ANSWER_TOKENS + self.config.thinking_tokens
        grammar: Enforced = "none" if "schema" not in self.takes else "full" if self.dialect else "shape"
        return replace(
            facts, batched=False, read_tokens=room, overhead_tokens=OVERHEAD_TOKENS, leans=False, grammar=grammar
        )

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    def _check_saved_url(self) -> None:
        """A key that is meant for a gateway must not go to the provider, and a stray file must not redirect a seat."""
        name = None if self.config.url else egress.URL_VARIABLES.get(self.config.provider)
        if name and (saved := keys.saved().get(name)) and saved.rstrip("/") != self.url:
            raise SetupError(f"{keys.FILE} is read for keys alone; give its {name} as the url of {self.config.id}.")

    async def _read(self, read: Read) -> Outcome:
        listed = "logprobs" in self.takes
        shape = options.answer(read) if "schema" in self.takes and not listed else None
        sampling = Sampling(read.max_tokens, logprobs=TOP if listed else None)
        writing = await self._write(Write(options.request(read, shape is not None), shape, sampling))
        vote = vote_in(writing, read)
        if isinstance(vote, Reading) and (soft := first_token_reading(writing, read.options)):
            return billed(soft, writing)
        return vote

    async def _write(self, write: Write) -> Writing:
        shape = dialects.translate(write.schema, self.dialect) if write.schema and "schema" in self.takes else None
        messages = repairs.with_schema(write.messages, write.schema) if write.schema and not shape else write.messages
        output = shape and OutputObjectDefinition(shape, "reply", strict=True)
        asked = ModelRequestParameters(output_mode="native", output_object=output) if output else None
        settings, started = self._settings(write.sampling), time.perf_counter()
        try:
            response = await model_request(
                self._model, list(map(_message, messages)), model_settings=cast(ModelSettings, settings),
                model_request_parameters=asked, instrument=False,
            )  # fmt: skip
        except (AgentRunError, httpx2.HTTPError) as error:
            raise AbsentError(self._failure(error, settings, bool(shape))) from None
        return endings.writing(response)._replace(seconds=time.perf_counter() - started)

    def _settings(self, sampling: Sampling) -> dict[str, Any]:
        wanted = {"temperature": sampling.temperature, "top_p": sampling.top_p}
        settings = {name: value for name, value in wanted.items() if name in self.takes}
        listing = {"openai_logprobs": True, "openai_top_logprobs": sampling.logprobs} if sampling.logprobs else {}
        return {**settings, **listing, "max_tokens": sampling.max_tokens, **self.extras}

    def _failure(self, error: Exception, settings: dict[str, Any], shaped: bool) -> Failure:
        """A model that is newer than the library may turn a setting down. The call is then made again without it."""
        failure = endings.failure(error, self.key)
        if failure.kind != "error" or not (isinstance(error, ModelHTTPError) and error.status_code == 400):
            return failure
        refused = {name for setting, name in TUNING.items() if setting in settings and name in failure.detail}
        refused |= {"schema"} if shaped and isinstance(error, ModelSchemaTooComplexError) else set()
        self.takes -= refused and refused | {"temperature", "top_p"}
        return Failure("outage", failure.detail, retry_after=0) if refused else failure


def _message(message: Message) -> ModelMessage:
    if message["role"] == "assistant":
        return ModelResponse([TextPart(message["content"].strip() or "(nothing)")])  # an empty turn is refused
    return ModelRequest([(SystemPromptPart if message["role"] == "system" else UserPromptPart)(message["content"])])
