"""Turning messages and answers into the tokens that one model expects, and generated tokens back into text."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from mpc_eval.data.cleaning.reasoning import split_reasoning
from mpc_eval.lm.base import Messages, Prompt, Tokens
from mpc_eval.support.errors import InputError

# Some templates insert today's date, which would change the prompt every day. This is Llama 3's own default.
_FIXED_DATE = datetime(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_OPEN_TAG = re.compile(r"([<\[])([^\s<>\[\]]+[>\]])\s*\Z")
# Enough of a prompt's end to decide how the first word of an answer is tokenised after it.
_TAIL_CHARACTERS = 40


def _fixed_date(call: re.Match[str]) -> str:
    return repr(_FIXED_DATE.strftime(call[2]))


class ChatTemplate:
    """The prompt format of a model: its chat template, or running text if it has none.

    The tokens of an answer include its end, so that no option gains from being a prefix of another.
    """

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self.tokenizer = tokenizer
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.is_chat = bool(tokenizer.chat_template) and not self.has_encoder
        added = tokenizer.added_tokens_decoder
        self._special = {number: token.content for number, token in added.items() if token.special}
        self._special_text = re.compile("|".join(map(re.escape, self._special.values())) or "(?!)")
        self._answer_start, self._turn_end = self._inspect_template() if self.is_chat else ("", [])
        stored = model.generation_config.eos_token_id
        stored = stored if isinstance(stored, list) else [stored]
        self._end_tokens = {tokenizer.eos_token_id, *stored, *self._turn_end}
        first = tokenizer("a").input_ids[0]
        self._begin = [first] if first in self._special and first != tokenizer.unk_token_id else []

    def text(self, prompt: Prompt) -> str:
        messages = [{**message, "content": self._escaped(message["content"])} for message in prompt.messages]
        if self.is_chat:
            return self._render(messages, True) + self._answer_start + (prompt.prefill or "")
        text = ""
        for message in messages:
            if message["role"] == "assistant":
                text += f" {message['content']}\n\n"
            else:
                text += "\n" * bool(text and not text.endswith("\n")) + message["content"]
        return text if prompt.prefill is None else f"{text}\n\n{prompt.prefill}"

    def prompt_tokens(self, text: str) -> Tokens:
        (tokens,) = self._encode([text], special=self.has_encoder)
        return tokens if self.has_encoder or self.is_chat else self._begin + tokens

    def answer_tokens(self, prompt: str, answer: str) -> Tokens:
        """In running text, an answer follows a space and ends with a line break."""
        if self.has_encoder:
            return self._encode([self._escaped(answer)], special=True)[0]
        return self.continuation(prompt, answer if self.is_chat else f" {answer}\n") + self._turn_end

    def continuation(self, prompt: str, text: str) -> Tokens:
        """The tokens of a text as it is tokenised after the prompt. Some tokenisers put a space before any text."""
        text, tail = self._escaped(text), prompt[-_TAIL_CHARACTERS:]
        before, joined, alone = self._encode([tail, tail + text, text])
        separable = joined[: len(before)] == before and len(joined) > len(before)
        return joined[len(before) :] if separable else alone

    def has_ended(self, tokens: Tokens, single_line: bool) -> bool:
        if tokens[-1] in self._end_tokens:
            return True
        if not single_line or "\n" not in self.tokenizer.decode(tokens[-1:]):
            return False
        return not self.is_chat or "\n" in split_reasoning(self.tokenizer.decode(tokens)).answer.lstrip()

    def decode(self, tokens: Tokens, single_line: bool) -> str:
        """The generated text without special tokens, except for those that mark reasoning."""
        written = [token for token in tokens if token not in self._end_tokens]
        reasoning, answer, _ = split_reasoning(self.tokenizer.decode(written))
        answer = self._special_text.sub("", answer)
        if single_line:
            answer = (answer.lstrip() if self.is_chat else answer).partition("\n")[0]
        return (reasoning + answer).strip()

    def _encode(self, texts: Sequence[str], special: bool = False) -> list[Tokens]:
        return list(self.tokenizer(list(texts), add_special_tokens=special, verbose=False).input_ids)

    def _escaped(self, text: str) -> str:
        """A conversation may quote a special token. An inserted space keeps it ordinary text."""
        text = text.encode(errors="replace").decode()  # tokenisers refuse lone surrogates
        return self._special_text.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    def _render(self, messages: Messages, add_generation_prompt: bool) -> str:
        try:
            text: str = self.tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                enable_thinking=False,
                chat_template=_TODAY.sub(_fixed_date, self.tokenizer.get_chat_template()),
            )
        except Exception as error:  # a template can raise anything
            raise InputError(f"the model's chat template does not accept these messages: {error}") from error
        return text

    def _inspect_template(self) -> tuple[str, Tokens]:
        """The text between the generation prompt and the answer, and the token that ends the model's turn.

        Some generation prompts open a reasoning block (DeepSeek-R1), and others stop before the header of the
        answer's channel (gpt-oss). Options must not be scored there. The end of a turn need not be the tokeniser's
        end token.
        """
        question = [{"role": "user", "content": "?"}]
        opening = self._render(question, True)
        exchange = self._render([*question, {"role": "assistant", "content": "ANSWER"}], False)
        before, _, after = exchange.rpartition("ANSWER")
        closing = [token for token in self._encode([after])[0] if token in self._special]
        start = ""
        if (tag := _OPEN_TAG.search(opening)) and not split_reasoning(tag[0]).finished:
            start = f"\n{tag[1]}/{tag[2]}\n\n"
        elif before.startswith(opening) and before.removeprefix(opening).strip():
            start = before.removeprefix(opening)
        return start, closing[:1] or [self.tokenizer.eos_token_id]
