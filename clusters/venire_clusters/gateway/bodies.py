"""The bodies of requests. A field that is not listed here is refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, model_validator

from venire.calibration.cascade import Many
from venire.jury.questions import MOST_OPTIONS, MOST_QUESTIONS
from venire.seats.fleet import MOST_READS, MOST_WRITES

MOST_MESSAGES = 1000
MOST_FIELDS = 100  # each unknown one makes an error, at a hundred times its size
Name = Annotated[str, Field(min_length=1, max_length=300)]
Names = Annotated[list[Name], Field(max_length=MOST_OPTIONS)]
Index = Annotated[StrictInt, Field(ge=0, le=1 << 31)]
Seed = Annotated[StrictInt, Field(ge=-(1 << 63), lt=1 << 63)]
Tokens = Annotated[StrictInt, Field(ge=1, le=1 << 20)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Share = Annotated[float, Field(gt=0, le=1)]
Dollars = Annotated[float, Field(ge=0, le=1e9)]
Listed = Annotated[StrictInt, Field(ge=0, le=20)]
Stops = Annotated[list[Name], Field(max_length=4)]
Role = Literal["system", "user", "assistant"]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, data: Any) -> Any:
        if isinstance(data, dict) and len(data) > MOST_FIELDS:
            raise ValueError(f"an object may have {MOST_FIELDS} fields")
        return data


class Seating(Body):
    council: Name | None = Field(None, description="One of the fleet's councils; by default its first.")
    seats: Names = Field([], description="Seats of that council, or models of the fleet, by name.")


class Charge(Seating):
    question: str | Annotated[list[str], Field(max_length=MOST_QUESTIONS)]
    options: Names | None = None
    score: tuple[Index, Index] | None = None
    pairwise: Names | None = None
    rank: Names | None = None
    instructions: str | None = None
    evidence: Names | None = None
    gold: Name | None = None
    lenses: list[str] = Field([], max_length=20)
    all_seats: StrictBool = False
    reason: StrictBool = False
    calibration: dict[str, Any] | None = Field(None, description="As /v1/calibrations or `venire calibrate` gave it.")
    budget: Dollars | None = Field(None, description="In US dollars. It can only lower the council's own.")
    local_only: Name | None = Field(None, description="The column that marks rows which no outside seat may see.")


class Vote(Charge):
    items: Many[str | dict[str, Any]] = Field(min_length=1, description="Texts, or rows as objects.")


class SharedMessage(Body):
    role: Role
    content: str | Index = Field(description="The text, or its place in `texts`.")


class OneRead(Body):
    messages: Many[SharedMessage] = Field(min_length=1, max_length=MOST_MESSAGES)
    options: list[Name] = Field(min_length=1, max_length=3 * MOST_OPTIONS)


class Reads(Body):
    model: Name
    reads: Many[OneRead] = Field(min_length=1, max_length=MOST_READS)
    texts: Many[tuple[Index, str]] = Field(
        [],
        max_length=MOST_READS * MOST_MESSAGES,
        description="Each: the characters kept of the one before, and the rest.",
    )
    bulk: StrictBool = False


class PlainMessage(Body):
    role: Role
    content: str


class Sampling(Body):
    max_tokens: Tokens = 4096
    temperature: Temperature = 0
    top_p: Share = 1
    seed: Seed | None = None
    thinking_tokens: Index = 0
    echo_penalty: float = Field(0, ge=0, le=100)
    stop: Stops = []
    logprobs: Listed | None = None


class OneWrite(Body):
    messages: Many[PlainMessage] = Field(min_length=1, max_length=MOST_MESSAGES)
    reply_schema: dict[str, Any] | None = Field(None, alias="schema")
    sampling: Sampling = Sampling()


class Writes(Body):
    model: Name
    writes: Many[OneWrite] = Field(min_length=1, max_length=MOST_WRITES)
    bulk: StrictBool = False
