"""The sentences about a deliberation in which the members were ranked."""

from collections.abc import Iterator

from venire.ledger.contest import Contest, Dispute, Entrant
from venire.ledger.standings import TOP_SCORE, Ballot, Standing
from venire.reports.phrases import Phrases, count


class ContestPhrases(Phrases):
    section = "contest"
    _run: Contest

    def labels(self) -> list[str]:
        run = self._run
        leaders = [one.seat for one in run.standings if one.place == 1]
        unranked = run.standings and not any(one.ballots for one in run.standings)
        unjudged = [str(one.seat) for one in run.standings if one.place is None and not unranked]
        ranked = [one for one in run.ballots if one.points and not one.duels]
        in_order = len(ranked) > 2 and all(one.ranking == list(one.shown.values()) for one in ranked)
        found = {
            f"Not ranked: no ballot holds Member {', '.join(unjudged)}, so it might have led.": unjudged,
            "Order followed: every judge ranked in the order shown, so the standings may be chance.": in_order,
            "No peer ranking: no member compared two of the others' entries.": unranked,
            f"Against the standings: the chair chose Member {run.chosen_seat}, whose proposal did not lead.": (
                run.chosen_seat and leaders and run.chosen_seat not in leaders
            ),
        }
        return [*super().labels(), *(label for label, holds in found.items() if holds)]

    def dissent(self) -> str:
        run = self._run
        if run.answer is not None and run.protocol == "decide":
            if run.dissent:
                return "Every proposal that was not chosen, copied word for word by code."
            return "No member proposed another option." if run.chosen_seat else "The record ends before the dissent."
        if run.answer is not None and run.protocol == "roundtable" and run.disputes is None:
            return "The chair wrote no dissent ledger, so nothing here says whether the members agreed."
        return super().dissent()

    def outcome(self) -> str:
        run = self._run
        if not (leaders := [one for one in run.standings if one.place == 1]):
            return "Nobody was ranked."
        *others, last = sorted(one.seat for one in leaders)
        names = f"Members {', '.join(map(str, others))} and {last}" if others else f"Member {last}"
        how = "tied for first" if len(leaders) > 1 else "came first" + ", on the chair's vote" * leaders[0].by_chair
        chosen = f" The chair recommends the proposal of Member {run.chosen_seat}." if run.chosen_seat else ""
        return f"{names} {how}. Members cast {count(sum(bool(one.judge) for one in run.ballots), 'ballot')}.{chosen}"

    def entrants(self) -> list[tuple[Entrant, str]]:
        """Those that contributed, the best first, each with its place."""
        run = self._run
        places = {one.seat: one.told(len(run.standings)) for one in run.standings}
        seats = places or {one.seat: "not ranked" for one in run.present}
        return [(run.member(seat), place) for seat, place in seats.items()]

    def entry(self, entrant: Entrant) -> list[tuple[str, str]]:
        """Its parts, each with its name."""
        if (given := entrant.proposal) is None:
            return [("", self.text(entrant.first_text or ""))]
        parts = [("Option", given.option), ("Rationale", given.rationale)]
        parts += [*(("Trade-off", text) for text in given.trade_offs), *(("Risk", text) for text in given.risks)]
        return [(name, self.text(text)) for name, text in parts]

    def standings(self) -> list[list[str]]:
        """With a row of headings."""
        return [["Member", "Place", "Points", "Ballots", *self._run.rubric], *map(self._standing, self._run.standings)]

    def _standing(self, one: Standing) -> list[str]:
        scores = self._run.scores(one.seat)
        place = f"{one.place or 'none'}{', tied' * one.tied}{', by the chair' * one.by_chair}"
        return [
            f"{one.seat}: {self._run.member(one.seat).model_id}", place,
            "" if one.points is None else f"{one.points:.2f}", str(one.ballots),
            *(f"{scores[name]:.1f}" if scores else "" for name in self._run.rubric),
        ]  # fmt: skip

    def scale(self) -> str:
        scores = f" Scores are means, out of {TOP_SCORE}." * bool(self._run.rubric)
        return f"Points are the share of its rivals that an entry beat, from 0 to 1. Nobody judged its own.{scores}"

    def judge(self, ballot: Ballot) -> str:
        return f"Member {ballot.judge}" if ballot.judge else "The chair, to break a tie,"

    def ballot(self, ballot: Ballot) -> str:
        if ballot.duels:
            won = ", ".join(f"Member {seat} {ballot.points.get(seat, 0):.2f}" for seat in ballot.ranking)
            hard = " Its votes had no probabilities." * any(duel.hard for duel in ballot.duels)
            return f"read {count(len(ballot.duels), 'pair')} in both orders: {won}.{hard}"
        saw = ", ".join(f"Member {seat} as {label}" for label, seat in ballot.shown.items())
        order = f", and ranked {' over '.join(f'Member {seat}' for seat in ballot.ranking)}" * bool(ballot.points)
        return f"saw {saw}{order}."

    def dispute(self, one: Dispute) -> list[tuple[str, str]]:
        rows = {
            "In dispute": one.claim,
            f"Minority: Member {one.minority}": one.minority_view,
            f"Opposed: {', '.join(f'Member {seat}' for seat in one.opposed)}": one.opposed_view,
            "What would settle it": one.would_settle,
            "What the chair did": one.chair_did,
        }
        return [(name, self.text(text)) for name, text in rows.items()]

    def dissent_lines(self) -> list[list[tuple[str, str]]]:
        return [self.dispute(one) for one in self._run.disputes] if self._run.disputes else super().dissent_lines()

    def transcript(self) -> Iterator[str]:
        for entrant, place in self.entrants():
            yield from ("", f"Member {entrant.seat}, {entrant.model_id}, {place}")
            for name, text in self.entry(entrant):
                yield from (f"  {line}" for line in f"{name}{': ' * bool(name)}{text}".split("\n"))
        yield ""
        for one in self._run.ballots:
            yield f"{self.judge(one)} {self.ballot(one)} {self.text(one.reason or '')}".rstrip()

    def health(self) -> list[tuple[str, str]]:
        health, rows = self._run.health(), []
        if health["rankings"]:
            said = "Over many deliberations, all would mean that judges follow the order and not the answers."
            rows += [("Rankings in the order shown", f"{health['rankings_as_shown']} of {health['rankings']}. {said}")]
        if health["pairs"]:
            said = "For the rest, the order decided each read, and only their difference counts."
            rows += [
                ("Pairs with one winner in both orders", f"{health['pairs_consistent']} of {health['pairs']}. {said}")
            ]
        return [*rows, *super().health()]
