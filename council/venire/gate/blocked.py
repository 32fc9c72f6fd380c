"""What a gate raises."""

from typing import Any

from venire.errors import VenireError
from venire.ledger.decision import Decision


class GateBlocked(VenireError):
    """The gate did not pass an action."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision, self.root_cause, self.evidence = decision, decision.root_cause, decision.evidence

    def __str__(self) -> str:
        fake = " (fake seats sat)" * self.decision.fake
        remains = " Its effects remain: there is no rollback." * (self.decision.rollback == "none")
        return f"The gate blocked the action{fake}: {self.root_cause}{remains}"


class RollbackFailed(GateBlocked):
    """The gate did not pass an action, and its effects may still be there."""

    def __init__(self, decision: Decision, rollback_error: BaseException) -> None:
        super().__init__(decision)
        self.rollback_error = rollback_error

    def __str__(self) -> str:
        return f"{super().__str__()} Then the rollback failed: {described(self.rollback_error)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.decision, self.rollback_error)


def described(error: BaseException) -> str:
    text = str(error) if isinstance(error, VenireError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return text[:1000].encode(errors="replace").decode().rstrip(".")
