"""`venire check`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from venire.account import Account
    from venire.checking import Findings

HEADER = ("seat", "reachable", "key", "model", "context", "grammar", "probabilities", "position bias", "flips")


def check(
    config: flags.Config = None,
    seats: flags.Seats = None,
    fleet: flags.Fleet = None,
    free: Annotated[bool, typer.Option("--free", help="Look each seat up, and ask it nothing.")] = False,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that the trials may cost.")] = None,
    json: flags.Json = False,
) -> None:
    """Tests each seat: its key, model, context, grammar, probabilities and position bias."""
    from venire import blocking, checking
    from venire.account import Account
    from venire.budget import Purse

    council = flags.council(config, fleet)
    chosen = council.seats(seats or []) or council.everyone or council.voters([])
    account = Account(Purse(council.budget.max_usd if budget is None else budget))

    async def each() -> "list[Findings]":
        return [_told(one) async for one in checking.check(chosen, council.egress, account, free)]

    found = blocking.wait(each())
    ok = not any(one.problem for one in found)
    if json:
        show_json({"ok": ok, "seats": list(map(asdict, found)), "sent": account.record()})
    else:
        _report(found, account)
    raise typer.Exit(0 if ok else 1)


def _told(found: "Findings") -> "Findings":
    say(f"Checked {found.seat}")
    return found


def _report(found: "list[Findings]", account: "Account") -> None:
    from venire.budget import dollars

    for line in account.record():
        cost = "no price" if line["cost"] is None else dollars(line["cost"])
        place = f"{line['endpoint']} ({'outside' if line['outside'] else 'inside'})"
        show(f"Sent to {place}: {line['calls']} calls for {line['seat']}{f', {cost}' if line['cost'] != 0 else ''}")
    if account.record():
        show()
    show_table(HEADER, map(_row, found))
    for problem in filter(None, (one.problem for one in found)):
        show()
        show(problem)


def _row(one: "Findings") -> list[str]:
    passed, said = {True: "ok", False: "FAILED", None: "-"}, {True: "yes", False: "no", None: "-"}
    return [
        one.seat, passed[one.reachable], passed[one.key], passed[one.model], _cell(one.context, ","),
        one.grammar or "-", said[one.probabilities], _cell(one.position_bias, "+.2f"), _cell(one.flips, ".0%"),
    ]  # fmt: skip


def _cell(number: float | None, form: str) -> str:
    return "-" if number is None else format(number, form)
