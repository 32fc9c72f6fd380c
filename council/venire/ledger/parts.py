"""The parts that the record of every protocol has."""

from pydantic import BaseModel


def model_key(model: str) -> str:
    """One model is the same under another provider or folder."""
    return model.rstrip("/").rpartition("/")[2].casefold()


class Sitter(BaseModel):
    """A seat, as it sat."""

    model_id: str
    id: str | None = None
    lens: str | None = None
    provider: str = ""
    lab: str | None = None
    billions: float | None = None  # of parameters
    url: str | None = None
    endpoint: str | None = None
    outside: bool | None = None  # None where the record does not say
    fake: bool = False


class Student(Sitter):
    seat: int
    first_text: str | None = None  # what it gave in the first round; None if it was absent


class Dissent(BaseModel):
    source: str
    source_seat: int | None = None
    source_model: str | None = None
    kind: str
    substance: str
    grounds: str | None = None  # a proposal's rationale


class Absent(BaseModel):
    round: int
    actor: str
    model_id: str
    reason: str
    detail: str = ""


class Flag(BaseModel):
    round: int
    actor: str
    kind: str = ""
    excerpt: str = ""
    rewritten: bool = False


class Capped(BaseModel):
    """A field that ran into its limit, and so may stop short of what the seat meant to say."""

    round: int
    actor: str
    field: str
    text: str | None = None  # None for a list that is full


class Usage(BaseModel):
    calls: int = 0
    invalid_calls: int = 0
    provider_errors: int = 0  # calls that brought no text; they say nothing of compliance
    reads: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0
    cost: float = 0

    @property
    def compliance(self) -> float | None:
        answered = self.calls - self.provider_errors
        return 1 - self.invalid_calls / answered if answered else None


class Baseline(BaseModel):
    """One model answering once."""

    model: str
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0
    cost_est: float = 0


class Endpoint(BaseModel):
    """What one seat was sent."""

    seat: str
    endpoint: str | None  # these two are None where the record does not say
    outside: bool | None
    calls: int  # reads and writes, with every retry and repair
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None  # None also for an outside seat with no price
    estimated: int = 0  # calls that are billed at their worst case


class Convening(BaseModel):
    """Whether a question was worth a council."""

    convene: bool = False
    reason: str = ""
    task_type: str | None = None  # as it was given
    judgement: float | None = None  # from 0 to 1, as it was read in place of a task type
    complexity: float | None = None  # as it was given or read
    reader: str | None = None

    def __bool__(self) -> bool:
        return self.convene
