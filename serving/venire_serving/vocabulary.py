"""A model's tokens as bytes, and the matchers that hold its replies to a grammar."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import xgrammar

from venire_serving import grammar, schema
from venire_serving.chat import Chat
from venire_serving.contract import Schema

COMPILED_BYTES = 256 << 20
CONTEXT_TOKENS = 2


class Vocabulary:
    def __init__(self, chat: Chat, size: int, stops: Sequence[int]) -> None:
        self.size, self._chat = size, chat
        self.stops = stops = sorted({*stops, chat.tokenizer.eos_token_id} - {None})
        self.pieces: list[bytes] = xgrammar.TokenizerInfo.from_huggingface(
            chat.tokenizer, vocab_size=size, stop_token_ids=self.stops
        ).decoded_vocab
        for token in {*chat.control_tokens, *stops} & set(range(size)):
            self.pieces[token] = b""  # or the grammar would take "<|user|>" for text inside a string
        info = xgrammar.TokenizerInfo(self.pieces, vocab_size=size, stop_token_ids=self.stops)
        self._compiler = xgrammar.GrammarCompiler(
            info, max_threads=1, cache_limit_bytes=COMPILED_BYTES, enable_dynamic_compilation=True
        )
        self.space = self.pieces.index(b" ") if b" " in self.pieces else 0
        self.closers = [token for token, piece in enumerate(self.pieces) if piece.startswith(b'"')]
        self._fitted = lru_cache(256)(self._fit)
        self._compiled = lru_cache(64)(self._compiler.compile_grammar)

    def grammar(self, given: Schema, budget: int) -> str:
        """Raises `SchemaError` for a schema that cannot be enforced."""
        return self._fitted(json.dumps(given), budget)

    def matcher(self, ebnf: str) -> xgrammar.GrammarMatcher:
        return xgrammar.GrammarMatcher(self._compiled(ebnf))

    def _fit(self, given: str, budget: int) -> str:
        return grammar.build(schema.reduce(json.loads(given)), budget).ebnf

    def spell(self, tokens: Sequence[int]) -> bytes:
        return b"".join([self.pieces[token] for token in tokens])

    def tokenise(self, before: Sequence[int], text: bytes) -> list[int]:
        """The tokenizer's own tokens for a text that follows others, or none if those do not spell it."""
        context = self.spell(before[-CONTEXT_TOKENS:]).decode(errors="ignore")
        tokens = self._chat.after(context or "\n", text.decode(errors="replace"))
        return list(tokens) if max(tokens, default=0) < self.size and self.spell(tokens) == text else []

    def capped(self, matcher: xgrammar.GrammarMatcher, tokens: Sequence[int]) -> tuple[str, ...]:
        """The strings of a finished reply that ran into their cap."""
        reply, ends = self.spell(tokens), list(accumulate(len(self.pieces[token]) for token in tokens))
        found, end = [], 0
        for name, raw in matcher.get_captures():
            start = reply.index(b'"' + raw + b'"', end) + 1
            end, text = start + len(raw), raw.decode(errors="replace")
            most_tokens, most_characters = grammar.caps(name)
            if bisect_left(ends, end) - bisect_right(ends, start) + 1 >= most_tokens or len(text) >= most_characters:
                found.append(json.loads(f'"{text}"'))
        return tuple(found)
