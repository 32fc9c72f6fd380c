"""A reply as it grows: thinking first, then text under the grammar. It is given tokens, and touches no model."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from venire_kernels.device import Array
from venire_serving.contract import Logprob, Writing
from venire_serving.plans import WritePlan
from venire_serving.tree.choosing import Choice, Terms, allows

if TYPE_CHECKING:
    import xgrammar

    from venire_serving.vocabulary import Vocabulary


class Reply:
    def __init__(self, plan: WritePlan, vocabulary: "Vocabulary") -> None:
        self.tokens, self.sampling, self._vocabulary = list(plan.prompt), plan.sampling, vocabulary
        self.matcher = vocabulary.matcher(plan.grammar) if plan.grammar else None
        self.prompt_length = self.start = len(plan.prompt)  # `start` is where the text starts, after any thinking
        self.likely: int | None = None  # the token that ends forced text, unless the model joins it to what follows
        self.ending: str | None = None
        self._seed = secrets.randbits(63) if plan.sampling.seed is None else plan.sampling.seed
        self._marker, self._closing = plan.marker, plan.closing  # the closing is emptied once thinking has ended
        self._thought: list[int] = []
        self._logprobs: list[Logprob] = []
        if not self.thinking:
            self._jump([])

    @property
    def thinking(self) -> bool:
        return bool(self._closing)

    @property
    def written(self) -> list[int]:
        return [] if self.thinking else self.tokens[self.start :]

    def key(self, length: int) -> int:
        """The key of the draw that follows this many tokens."""
        place = f"{self._seed} {length - self.prompt_length}"
        return int.from_bytes(hashlib.blake2b(place.encode(), digest_size=8).digest())

    def terms(self, path: Sequence[int] = ()) -> Terms:
        """Those of the draw that would follow these further tokens, which it must allow."""
        bound = self.matcher and not self.thinking and self.sampling.echo_penalty
        echoes = self._echoes([*self.written, *path]) if bound else []
        return Terms(self._mask(path), self.sampling, self.key(len(self.tokens) + len(path)), echoes)

    def take(self, choice: Choice) -> None:
        if choice.token < 0:
            raise FloatingPointError("the model gave no finite logit for any allowed token")
        if choice.logprob and not self.thinking and choice.token not in self._vocabulary.stops:
            self._logprobs.append(choice.logprob)
        self.add(choice.token)

    def allowed(self, path: Sequence[int], tokens: Sequence[int]) -> list[int]:
        """Those of the tokens that could follow the path. Only a mask holds a string to its cap; accepting does not."""
        mask = self._mask(path)
        return [token for token in tokens if self._vocabulary.pieces[token] and allows(mask, token)]

    def add(self, token: int) -> None:
        """Adds a token, and whatever it forces."""
        self.likely = None
        if self.thinking:
            self._add_thought(token)
        elif token in self._vocabulary.stops:
            self.ending = "stop"
        else:
            self._accept([token])
            self._jump([token])

    def writing(self, text: str, seconds: float) -> Writing:
        vocabulary, closed = self._vocabulary, self.matcher and self.matcher.is_completed()
        return Writing(
            text, "stop" if self.ending == "stop" else "length", self.prompt_length,
            len(self.tokens) - self.prompt_length, seconds,
            vocabulary.capped(self.matcher, self.written) if closed and self.ending == "stop" else (),
            vocabulary.spell(self._thought).decode(errors="replace").strip(), self._logprobs,
        )  # fmt: skip

    def _mask(self, path: Sequence[int]) -> Array:
        mask = np.full((1, -(-self._vocabulary.size // 32)), -1, np.int32)
        if self.matcher and not self.thinking:
            for token in path:
                self.matcher.accept_token(token)
            self.matcher.fill_next_token_bitmask(mask)
            self.matcher.rollback(len(path))
        return mask.ravel()

    def _echoes(self, written: list[int]) -> list[int]:
        """The tokens with which this string would go on as an earlier one did. Small models fill a list so."""
        strings, run, inside = list[list[int]](), list[int](), False
        for token in written:
            piece = self._vocabulary.pieces[token]
            if b'"' not in piece:
                run.append(token)
                continue
            strings += [run] if inside and b'":' not in piece else []
            run, inside = [], inside ^ bool((piece.count(b'"') - piece.count(b'\\"')) % 2)
        return list({one[len(run)] for one in strings if inside and one[: len(run)] == run and one != run})

    def _add_thought(self, token: int) -> None:
        stopped = token in self._vocabulary.stops
        self._thought += [] if stopped else [token]
        closed = self._thought[-len(self._marker) :] == self._marker
        if not (closed or stopped or len(self._thought) >= self.sampling.thinking_tokens):
            self.tokens.append(token)
            return
        self._thought = self._thought[: -len(self._marker)] if closed else self._thought
        self.tokens[self.prompt_length :] = [*self._thought, *self._closing]
        self.start, self._closing = len(self.tokens), []
        self._jump([])

    def _jump(self, last: list[int]) -> None:
        """Forced text is tokenised together with the token just drawn, which the model has not yet been fed."""
        drawn = self.sampling.logprobs is not None  # every token must then have had its own logits
        if self.matcher and not drawn and (forced := self.matcher.find_jump_forward_string().encode()):
            kept = len(self.tokens) - len(last)
            if tokens := self._vocabulary.tokenise(self.tokens[kept - 2 : kept], self._vocabulary.spell(last) + forced):
                self._replace(self.matcher, last, tokens)
        count = len(self.tokens) - self.start
        if count > self.sampling.max_tokens:
            del self.tokens[self.start + self.sampling.max_tokens :]
            self.ending = "length"
        elif self.matcher and self._closed(self.matcher):
            self.ending = "stop"
        elif count == self.sampling.max_tokens:
            self.ending = "length"

    def _replace(self, matcher: "xgrammar.GrammarMatcher", last: list[int], tokens: list[int]) -> None:
        before = len(self.tokens) - len(last)
        matcher.rollback(len(last))
        del self.tokens[before:]
        self._accept(tokens)
        if not matcher.is_completed():
            # The last token could have gone on into text that is not forced, so the model is left to draw it.
            matcher.rollback(1)
            self.likely = self.tokens.pop()
            if len(self._vocabulary.spell(tokens[:-1])) < len(self._vocabulary.spell(last)):
                matcher.rollback(len(tokens) - 1)  # a drawn token is never taken back
                del self.tokens[before:]
                self._accept(last)
                self.likely = None

    def _closed(self, matcher: "xgrammar.GrammarMatcher") -> bool:
        """A bare number is complete after each digit, and is the one value that only a stop token ends."""
        return matcher.is_completed() and not self._vocabulary.pieces[self.tokens[-1]][-1:].isdigit()

    def _accept(self, tokens: list[int]) -> None:
        if self.matcher and not all(map(self.matcher.accept_token, tokens)):
            raise RuntimeError("the grammar refused a token that it had allowed")
        self.tokens += tokens
