"""OpenAI's chat request, as far as it can be honoured. Anything else is refused, and never ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from venire.calibration.cascade import Many
from venire_clusters.gateway.bodies import MOST_MESSAGES, Body, Listed, Name, Seed, Share, Stops, Temperature, Tokens
from venire_serving import schema
from venire_serving.contract import Message, Sampling, Schema, Write

THINKING_TOKENS = 1024


class Sparse(Body):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """Clients send null for what they leave unset."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Part(Body):
    type: Literal["text"]
    text: str


class Turn(Sparse):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | Annotated[Many[Part], Field(max_length=MOST_MESSAGES)]

    def message(self) -> Message:
        text = self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)
        return Message(role="system" if self.role == "developer" else self.role, content=text)


class NamedSchema(Sparse):
    name: str = ""
    strict: StrictBool = True  # it is enforced either way
    reply_schema: dict[str, Any] = Field(alias="schema")


class Format(Sparse):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _has_schema(self) -> Self:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError("json_schema goes with the type json_schema, and with no other")
        return self


class StreamOptions(Sparse):
    include_usage: StrictBool = False


class Template(Body):
    enable_thinking: StrictBool = False


class Chat(Sparse):
    model: Name = Field(description="A model of the fleet, council/NAME, or council/NAME/PROTOCOL.")
    messages: Many[Turn] = Field(min_length=1, max_length=MOST_MESSAGES)
    stream: StrictBool = False
    stream_options: StreamOptions = StreamOptions()
    response_format: Format = Format(type="text")
    max_tokens: Tokens = 4096
    max_completion_tokens: Tokens | None = None
    temperature: Temperature = 1
    top_p: Share = 1
    seed: Seed | None = None
    stop: Name | Stops = []
    logprobs: StrictBool = False
    top_logprobs: Listed = 0
    n: Literal[1] = 1
    presence_penalty: Annotated[float, Field(ge=0, le=0)] = 0
    frequency_penalty: Annotated[float, Field(ge=0, le=0)] = 0
    chat_template_kwargs: Template = Template()
    continue_final_message: StrictBool = False
    add_generation_prompt: StrictBool | None = None

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        opened = self.messages[-1].role == "assistant"
        if opened != self.continue_final_message or self.add_generation_prompt == opened:
            raise ValueError(
                "a last message from the assistant goes with continue_final_message, and no generation prompt"
            )
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs")
        if (self.stop or opened) and self.response_format.type != "text":
            raise ValueError("a reply under response_format can neither be stopped early nor continued")
        return self

    def reply_schema(self) -> Schema | None:
        """Raises `SchemaError` for one that cannot be enforced."""
        if named := self.response_format.json_schema:
            return schema.reduce(named.reply_schema)
        return {"type": "object"} if self.response_format.type == "json_object" else None

    def write(self) -> Write:
        sampling = Sampling(
            self.max_completion_tokens or self.max_tokens, self.temperature, self.top_p, self.seed,
            THINKING_TOKENS * self.chat_template_kwargs.enable_thinking,
            stop=[self.stop] if isinstance(self.stop, str) else self.stop,
            logprobs=self.top_logprobs if self.logprobs else None,
        )  # fmt: skip
        return Write([turn.message() for turn in self.messages], self.reply_schema(), sampling)
