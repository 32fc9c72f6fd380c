"""What a client can have done. It gives texts alone: the seats, the files and the budget are the operator's."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field

from venire import reports
from venire.config import CouncilConfig
from venire.council import Council
from venire.gate.gate import Gate
from venire.jury.jury import Jury
from venire_serving.contract import Precision

MOST_ITEMS = 10_000
Items = Annotated[list[str | dict[str, Any]], Field(max_length=MOST_ITEMS, description="Texts, or rows as objects.")]


class Tools:
    def __init__(
        self, config: CouncilConfig, seats: Sequence[str], chair: str | None, precision: Precision | None,
        calibration: Any = None,
    ) -> None:  # fmt: skip
        """A `calibration` is the gate's."""
        self._seating: dict[str, Any] = {"seats": seats, "config": config, "precision": precision}
        self._chair = chair
        self._gate = Gate(**self._seating, calibration=calibration)
        # A jury that is kept keeps its weights loaded, and its seats' leans.
        self._jury = lru_cache(16)(lambda question, **charge: Jury(question, **charge, **self._seating))

    @cached_property
    def _council(self) -> Council:
        return Council(chair=self._chair, **self._seating)

    async def vote(
        self,
        question: str,
        items: Items,
        options: Annotated[tuple[str, ...] | None, Field(description="The answers; yes and no by default.")] = None,
        score: Annotated[tuple[int, int] | None, Field(description="The lowest and highest score.")] = None,
        pairwise: Annotated[tuple[str, ...] | None, Field(description="Two keys of the rows, to compare.")] = None,
        rank: Annotated[tuple[str, ...] | None, Field(description="Keys of the rows, to rank.")] = None,
        instructions: Annotated[str | None, Field(description="A rubric, or worked examples.")] = None,
    ) -> dict[str, Any]:
        """A jury of models answers one question about each item, and gives a verdict with probabilities for each."""
        jury = self._jury(
            question, options=options, score=score, pairwise=pairwise, rank=rank, instructions=instructions
        )
        return {"verdicts": [verdict.row() for verdict in await jury.avote(items)]}

    async def gate(
        self,
        claim: Annotated[str, Field(description="One fact that must hold, and that the state can show.")],
        state: Annotated[str | dict[str, Any], Field(description="What was observed, with none of your reasoning.")],
        action: Annotated[str, Field(description="What you are about to do.")] = "",
    ) -> dict[str, Any]:
        """A jury checks a claim before an action that cannot be undone. Go on only if `passed` is true."""
        return (await self._gate.adecide(claim=claim, state=state, action=action)).summary()

    async def ask(
        self,
        question: str,
        context: Annotated[list[str] | dict[str, str] | None, Field(description="The documents' texts.")] = None,
        protocol: Literal["quorum", "deliberate", "decide", "roundtable"] | None = None,
    ) -> dict[str, Any]:
        """A council of models deliberates, and gives an answer and any dissent. It can take minutes: see `submit`."""
        return reports.summary(await self._council.aask(question, context=context or (), protocol=protocol))
