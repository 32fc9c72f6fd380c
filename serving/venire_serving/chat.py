"""Turns messages into a model's tokens, through its own chat template."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from venire_serving.contract import Message, ModelError, Read
from venire_serving.markup import defuse
from venire_serving.options import OptionTree, spellings

THINKING = {"<think>": "\n</think>\n\n", "[THINK]": "[/THINK]"}


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise ModelError(f"{tokenizer.name_or_path} has no chat template; use an instruction-tuned model.")
        self.tokenizer = tokenizer
        self.control_tokens: dict[int, str] = {
            number: token.content
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special or re.fullmatch(r"[<\[].+[>\]]", token.content)
        }
        controls = self.control_tokens.values()
        starts = "|".join({re.escape(control[:3]) for control in controls}) or "(?!)"  # a quick first test
        self._controls = re.compile(f"(?={starts})(?={'|'.join(map(re.escape, controls))})")
        self._has_system_role = self._shows_system_text()
        self._option_tree = lru_cache(256)(self._build_option_tree)

    def tokens(self, messages: Sequence[Message]) -> list[int]:
        return self.encode(self.render(messages))

    def render(self, messages: Sequence[Message]) -> str:
        """The prompt as text, with thinking closed, and no control token but the template's own."""
        safe = self._safe(messages)
        opening = safe[-1]["content"] if safe[-1]["role"] == "assistant" else ""
        text = self._apply(safe)
        head = text.removesuffix(opening)
        for start, end in THINKING.items():
            if head.rstrip().endswith(start):
                return head.rstrip() + end + opening
        return text

    def thinking(self, messages: Sequence[Message]) -> tuple[list[int], str] | None:
        """The prompt's tokens with thinking open, and the text that closes it; None if the model does not think."""
        if messages[-1]["role"] == "assistant":
            return None
        safe = self._safe(messages)
        opened, closed = self._apply(safe, thinking=True), self.render(messages).rstrip()
        for start, end in THINKING.items():
            if closed.endswith(end.strip()):
                return self.encode(opened if opened.rstrip().endswith(start) else f"{opened}{start}\n"), end
        return None

    def options(self, read: Read) -> OptionTree:
        return self._option_tree(read.opening[-32:], read.options)

    def _safe(self, messages: Sequence[Message]) -> list[Message]:
        safe = [Message(role=message["role"], content=self._plain(message["content"])) for message in messages]
        if safe[0]["role"] == "system" and len(safe) > 1 and not self._has_system_role:
            safe[:2] = [Message(role=safe[1]["role"], content=f"{safe[0]['content']}\n\n{safe[1]['content']}")]
        return safe

    def _plain(self, text: str) -> str:
        return defuse(text, self._controls)

    def _apply(self, messages: Sequence[Message], thinking: bool = False) -> str:
        opened = messages[-1]["role"] == "assistant"
        text: str = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=not opened, continue_final_message=opened,
            enable_thinking=thinking,
        )  # fmt: skip
        return text

    def _shows_system_text(self) -> bool:
        try:
            return "xyzzy" in self._apply([Message(role="system", content="xyzzy"), Message(role="user", content="?")])
        except TemplateError:
            return False

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return tokens

    def _build_option_tree(self, opening: str, options: tuple[str, ...]) -> OptionTree:
        return OptionTree(
            [[self.after(opening or "\n", text) for text in texts] for texts in spellings(opening, options)]
        )

    def after(self, context: str, text: str) -> tuple[int, ...]:
        """The tokens of a text where it follows a context: alone, some tokenizers give it a space."""
        text = self._plain(text)
        before, whole = self.encode(context), self.encode(context + text)
        return tuple(whole[len(before) :] if whole[: len(before)] == before else self.encode(text))
