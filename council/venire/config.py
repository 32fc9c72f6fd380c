"""`council.yaml`: who sits, and what may leave the building."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from venire.errors import InputError, SetupError, nearest
from venire.tables.settings import read_yaml
from venire_serving.contract import Precision
from venire_serving.paths import expanded

DEFAULT_COUNCIL = Path(__file__).with_name("default_council.yaml")
MOST_BYTES = 1 << 20
REACH = {"url", "api_key_env", "concurrency", "context_tokens", "usd_per_m_input", "usd_per_m_output"}
Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {nearest(str(key), cls.model_fields)}")
        return data


class Rule(Strict):
    """One line of a fake seat's script: the first whose text is in the prompt gives the vote, or the reply."""

    when: str = ""
    vote: str | None = None  # given as null, either makes the seat absent
    reply: str | dict[str, Any] | None = None

    @field_validator("vote", mode="before")
    @classmethod
    def _as_typed(cls, vote: Any) -> Any:
        return ("no", "yes")[vote] if isinstance(vote, bool) else vote  # YAML reads a bare yes as true

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set - {"when"}:
            raise ValueError("a line of a script needs a vote or a reply")
        return self


class SeatConfig(Strict):
    id: str
    name: str | None = None
    lens: str | None = None
    lab: str | None = None
    weight: float = Field(1.0, ge=0.1, le=10)
    cost: float | None = Field(None, ge=0)
    precision: Precision = "auto"
    url: str | None = None
    api_key_env: str | None = None
    escalation_only: bool = False
    concurrency: int | None = Field(None, ge=1, le=1024)
    context_tokens: int | None = Field(None, ge=1)
    timeout_s: float = Field(600, gt=0)
    temperature: float = Field(0.7, ge=0, le=2)
    max_tokens: int = Field(4096, ge=1)
    thinking_tokens: int = Field(1024, ge=0)
    constrain: Literal["schema", "grammar", "prompt"] = "schema"
    usd_per_m_input: float | None = Field(None, ge=0, allow_inf_nan=False)
    usd_per_m_output: float | None = Field(None, ge=0, allow_inf_nan=False)
    script: tuple[Rule, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        """`provider:model@URL` is short for an id and a url."""
        data = {"id": data} if isinstance(data, str) else data
        if isinstance(data, dict) and (both := re.fullmatch(r"(.+?)@(https?://.*)", str(data.get("id")))):
            return {**data, "id": both[1], "url": both[2]}
        return data

    @field_validator("id")
    @classmethod
    def _has_provider(cls, id: str) -> str:
        if not re.fullmatch(r"[\w-]+:.+", id):
            raise ValueError(f"a seat is written provider:model, as in local:{id}")
        return id

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        """A key that is pasted here would show in messages."""
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z_0-9]{0,23}", name):
            raise ValueError("this is the name of the variable that holds the key, such as MY_KEY, and not the key")
        return name

    @field_validator("url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "http://unset")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("a url starts with http:// or https:// and names a host")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("a url may hold no password or query; name the key's variable in api_key_env")
        return url

    @model_validator(mode="after")
    def _has_url(self) -> Self:
        if self.provider == "compat" and not self.url:
            raise ValueError(f"{self.id} needs a url, as in {self.id}@http://127.0.0.1:8000/v1")
        if self.provider == "claude-cli" and self.url:
            raise ValueError(f"{self.id} takes no url, as the claude command chooses where it connects")
        return self

    @model_validator(mode="after")
    def _has_both_prices(self) -> Self:
        if (self.usd_per_m_input is None) != (self.usd_per_m_output is None):
            raise ValueError("give both usd_per_m_input and usd_per_m_output, or neither")
        return self

    def at(self, precision: Precision | None) -> "SeatConfig":
        return parse(SeatConfig, {**dict(self), "precision": precision}, self.id) if precision else self

    @property
    def prices(self) -> tuple[float, float] | None:
        per_m_input, per_m_output = self.usd_per_m_input, self.usd_per_m_output
        return None if per_m_input is None or per_m_output is None else (per_m_input, per_m_output)

    @property
    def provider(self) -> str:
        return self.id.partition(":")[0]

    @property
    def model(self) -> str:
        return self.id.partition(":")[2]


SeatLike = str | Mapping[str, Any] | SeatConfig


class Egress(Strict):
    allow: tuple[str, ...] = ()  # seat ids or hosts, outside, that may be sent data
    on_prem: tuple[str, ...] = ()  # hosts, patterns such as *.corp.example, or networks, that are inside


class Budget(Strict):
    max_usd: float | None = Field(None, ge=0, allow_inf_nan=False)


class Policy(Strict):
    """What a stage sets for its calls, in place of each seat's own settings."""

    quorum: int | None = Field(None, ge=1)
    timeout_s: float | None = Field(None, gt=0)
    max_tokens: int | None = Field(None, ge=1)


class Stage(Strict):
    kind: str
    name: str | None = None
    policy: Policy = Policy()


class CouncilConfig(Strict):
    name: str = "council"
    members: tuple[SeatConfig, ...] = ()
    chairman: SeatConfig | None = None
    jury: tuple[SeatConfig, ...] = ()  # who votes, when that is not the members
    reader: str | None = None  # the seat that reads whether two positions agree, by name or id
    skeptic: str | None = None  # the member that is told to attack the most confident sheet
    shield: Literal["flag", "strict"] = "flag"
    protocol: str | None = None
    stages: tuple[Stage, ...] = ()
    rubric: tuple[str, ...] = ()  # the dimensions on which a roundtable's members score each other
    lens_dir: Path | None = None
    budget: Budget = Budget()
    egress: Egress = Egress()

    @field_validator("chairman", "jury", mode="before")
    @classmethod
    def _reached_as_members_are(cls, given: Any, info: ValidationInfo) -> Any:
        """Else a member's id, given again with no url, would take its gateway's key to the provider itself."""

        def reached(seat: Any) -> Any:
            data = {"id": seat} if isinstance(seat, str) else seat
            if not isinstance(data, dict) or data.get("url"):
                return seat
            member = next((one for one in info.data.get("members", ()) if one.id == data.get("id")), None)
            return {**member.model_dump(include=REACH, exclude_none=True), **data} if member else seat

        return list(map(reached, given)) if isinstance(given, list | tuple) else reached(given)

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """Reads a file, or the default council."""
        council = load(cls, file := Path(path or DEFAULT_COUNCIL))
        lens_dir = council.lens_dir and (file.parent / expanded(council.lens_dir)).absolute()
        return council.model_copy(update={"lens_dir": lens_dir})

    def on_fleet(self, url: str | None, names: Mapping[str, str] | None = None) -> Self:
        """The same council, with a fleet's models in its local seats. `names` gives those that the fleet renames."""

        def moved(seat: SeatConfig) -> SeatConfig:
            model = (names or {}).get(seat.model, seat.model)
            there = {"id": f"fleet:{model}", "url": url, "precision": "auto"}
            return parse(SeatConfig, {**dict(seat), **there}, seat.id) if seat.provider == "local" else seat

        ids = {seat.id: moved(seat).id for seat in self.everyone}
        lists = {part: tuple(map(moved, getattr(self, part))) for part in ("members", "jury")}
        named = {part: ids.get(getattr(self, part), getattr(self, part)) for part in ("reader", "skeptic")}
        return self.model_copy(update={**lists, **named, "chairman": self.chairman and moved(self.chairman)})

    @property
    def everyone(self) -> list[SeatConfig]:
        return [seat for seat in (self.chairman, *self.members, *self.jury) if seat]

    def voters(self, wanted: Sequence[Any]) -> list[SeatConfig]:
        if not (seats := self.seats(wanted) or list(self.jury or self.members)):
            raise SetupError(f"The council {self.name!r} has no members, and no seat was named.")
        return seats

    def seats(self, wanted: Sequence[Any]) -> list[SeatConfig]:
        """The name or id of one of this council's seats stands for that seat, with its settings."""
        known = {name: seat for seat in self.everyone for name in (seat.id, seat.name)}
        return [
            parse(SeatConfig, known.get(seat, seat) if isinstance(seat, str) else seat, "A seat") for seat in wanted
        ]


def load(model: type[Model], path: Path) -> Model:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise SetupError(f"{path} is larger than the 1 MB that a configuration may be.")
        data = read_yaml(path)
    except InputError as error:
        raise SetupError(str(error)) from error
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    return parse(model, data or {}, str(path))


def listed(given: Sequence[Any]) -> list[Any]:
    return [given] if isinstance(given, str) else list(given)


def parse(model: type[Model], data: Any, source: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        problem = first["msg"].removeprefix("Value error, ")
        stop = "" if problem.endswith((".", "?")) else "."
        raise SetupError(f"{source}{', ' + place if place else ''}: {problem}{stop}") from None
