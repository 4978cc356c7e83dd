"""How one model's tokenizer frames a prompt and an answer: as a chat, as running text, or for an encoder."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from reference_models.benchmark.network import Tokens
from reference_models.benchmark.prompts import Messages

# Enough of a prompt's end to tell how an answer's first word is cut after it.
_TAIL = 40


class Dialect:
    """An answer's tokens include its end, so that no option gains by being the start of another."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self.tokenizer = tokenizer
        self.encodes = bool(model.config.is_encoder_decoder)
        self.chats = bool(tokenizer.chat_template) and not self.encodes
        added = tokenizer.added_tokens_decoder
        self._special = {number: token.content for number, token in added.items() if token.special}
        self._control = re.compile("|".join(map(re.escape, self._special.values())) or "(?!)")
        stored = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(stored if isinstance(stored, list) else [stored])}
        self.turn_end = self._find_turn_end() if self.chats else []
        self._ends.update(self.turn_end)
        first = tokenizer("a").input_ids[0]
        self._begin = [first] if first in self._special and first != tokenizer.unk_token_id else []
        self.is_end = cache(self._is_end)

    def _encode(self, texts: Sequence[str], special: bool = False) -> list[Tokens]:
        return list(self.tokenizer(list(texts), add_special_tokens=special, verbose=False).input_ids)

    def _plain(self, text: str) -> str:
        """A corpus may quote a control token. A space keeps it text."""
        return self._control.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    def _find_turn_end(self) -> Tokens:
        """The token that closes the assistant's turn, which need not be the tokenizer's end token."""
        exchange = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "ANSWER"}]
        after = self.tokenizer.apply_chat_template(exchange, tokenize=False).rpartition("ANSWER")[2]
        closing = [token for token in self._encode([after])[0] if token in self._special]
        return closing[:1] or [self.tokenizer.eos_token_id]

    def text(self, messages: Messages) -> str:
        messages = [message | {"content": self._plain(message["content"])} for message in messages]
        if self.chats:
            return str(
                self.tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
                )
            )
        pieces = [m["content"] if m["role"] == "user" else f" {m['content']}\n\n" for m in messages]
        return "".join(pieces)

    def prompt(self, text: str) -> Tokens:
        (tokens,) = self._encode([text], special=self.encodes)
        return tokens if self.encodes or self.chats else self._begin + tokens

    def answer_text(self, answer: str) -> str:
        """In running text an answer follows a space, and ends with its line."""
        return self._plain(answer) if self.encodes or self.chats else f" {self._plain(answer)}\n"

    def answers(self, prompt: str, answers: Sequence[str]) -> list[Tokens]:
        texts = [self.answer_text(answer) for answer in answers]
        if self.encodes:
            return self._encode(texts, special=True)
        # Some tokenizers put a space before any text, so an answer is cut as it would be after the prompt.
        tail = prompt[-_TAIL:]
        before, *joined = self._encode([tail, *(tail + text for text in texts)])
        found = []
        for text, tokens in zip(texts, joined, strict=True):
            separable = tokens[: len(before)] == before and len(tokens) > len(before)
            own = tokens[len(before) :] if separable else self._encode([text])[0]
            found.append(own + self.turn_end)
        return found

    def _is_end(self, token: int) -> bool:
        if token in self._ends:
            return True
        return not self.chats and "\n" in self.tokenizer.decode([token])

    def reply(self, tokens: Tokens) -> str:
        text: str = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return text.strip() if self.chats else text.partition("\n")[0].strip()
