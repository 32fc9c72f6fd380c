"""Calls to one seat through dispatch, with no jury or protocol round them."""

import asyncio

from venire.account import Account
from venire.budget import Purse
from venire.config import Egress, SeatConfig, parse
from venire.dispatch import seat_all, seated
from venire.papers.fields import Confidence
from venire.papers.parsing import Paper
from venire_serving.contract import Read

ALLOWED = Egress(allow=("127.0.0.1", "claude-cli:haiku"))
HELLO = [{"role": "user", "content": "Hello?"}]


class Note(Paper):
    confidence: Confidence


def read_of(text, options=("yes", "no"), opening="Answer:"):
    return Read([{"role": "user", "content": text}, {"role": "assistant", "content": opening}], options)


class Sat:
    def __init__(self, *seats, budget=None, egress=ALLOWED):
        self.jurors = seat_all([parse(SeatConfig, seat, "A seat") for seat in seats], egress)
        self.juror, self.account, self.attempts = self.jurors[0], Account(Purse(budget)), []

    def run(self, work):
        async def sit():
            async with seated(self.jurors, self.account.purse):
                return await work()

        return asyncio.run(sit())

    def read(self, *reads, **terms):
        reads = [read_of(one) if isinstance(one, str) else one for one in reads]
        return self.run(lambda: self.juror.read(reads, account=self.account, **terms))

    def filling(self, paper=Note, messages=HELLO, **terms):
        return self.juror.fill(paper, messages, 1, self.attempts.append, account=self.account, **terms)

    def fill(self, paper=Note, messages=HELLO, **terms):
        return self.run(lambda: self.filling(paper, messages, **terms))
