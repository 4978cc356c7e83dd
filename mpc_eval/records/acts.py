"""The act token that a reply may start with."""

import re
from collections.abc import Iterable
from itertools import compress, count, repeat
from operator import contains

from mpc_eval.support.names import plain_label

UNKNOWN_ACT = "unk"
CDSC_ACTS = (
    *("agreement", "announcement", "answer", "appreciation", "disagreement"),
    *("elaboration", "humor", "negativereaction", "other", "question"),
)
_SPECIAL = re.compile(r"</s>|<pad>|<eos>|<\|\w{1,20}\|>")
_TOKEN = re.compile(r"\s*<([^<>\n]{1,80})>\s*")


class ActTokens:
    """The labels that count as act tokens in one source."""

    def __init__(self) -> None:
        self.labels = {*CDSC_ACTS, UNKNOWN_ACT}
        self._passed_over: set[str] = set()
        self.special_token: str | None = None
        """One that a decoder should have dropped, met while looking for acts."""

    def learn(self, labels: Iterable[str | None]) -> None:
        self.labels.update(filter(None, labels))

    def split(self, texts: list[str]) -> tuple[list[str], dict[int, str]]:
        """The texts without their act tokens, and the acts by position."""
        acts: dict[int, str] = {}
        if candidates := list(compress(count(), map(contains, texts, repeat("<")))):
            texts = texts.copy()
        for index in candidates:
            if not self.special_token and (special := _SPECIAL.search(texts[index])):
                self.special_token = special[0]
            if (match := _TOKEN.match(texts[index])) and (act := plain_label(match[1])):
                if act in self.labels:
                    acts[index], texts[index] = act, texts[index][match.end() :]
                else:
                    self._passed_over.add(act)
        return texts, acts

    def learnt_too_late(self) -> bool:
        """Whether a token left in an early block proved to be a label, so that the source needs a second read."""
        late = bool(self._passed_over & self.labels)
        self._passed_over.clear()
        return late
