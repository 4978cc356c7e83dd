"""The act token that a reply may start with."""

import re
from collections.abc import Iterable

from mpc_eval.support.names import plain_label

UNKNOWN_ACT = "unk"
CDSC_ACTS = (
    *("agreement", "announcement", "answer", "appreciation", "disagreement"),
    *("elaboration", "humor", "negativereaction", "other", "question"),
)
ACT_FIELDS = ("act", "predicted_act")
_TOKEN = re.compile(r"\s*<([^<>\n]{1,80})>\s*")


class ActTokens:
    """The labels that count as act tokens in one source.

    ``<unk>`` is one only on a side, gold or predicted, that has other act tokens or that label. Elsewhere it is an
    out-of-vocabulary word.
    """

    def __init__(self) -> None:
        self.labels: set[str] = set(CDSC_ACTS)
        self.unknown_is_a_token: set[str] = set()
        """The fields, of ``ACT_FIELDS``, in which ``<unk>`` is an act token."""
        self.kept_as_text = False
        """Whether a text starts with ``<unk>`` as a word, or with an act's name as a tag that it closes."""
        self._skipped: set[str] = set()
        self._unknown_skipped: set[str] = set()

    def learn(self, labels: Iterable[str | None], field: str) -> None:
        given = {label for label in set(labels) if label}
        self.labels |= given - {UNKNOWN_ACT}
        if UNKNOWN_ACT in given:
            self.unknown_is_a_token.add(field)

    def split(self, text: str, field: str) -> tuple[str, str | None]:
        """The text without its act token, and the act."""
        token = _TOKEN.match(text)
        if token and (act := self._act(token[1], text, field)):
            return text[token.end() :], act
        return text, None

    def _act(self, name: str, text: str, field: str) -> str | None:
        label = plain_label(name)
        if label == UNKNOWN_ACT:
            if field in self.unknown_is_a_token:
                return label
            self._unknown_skipped.add(field)
        elif label not in self.labels:
            self._skipped.add(label or "")
            return None
        elif "</" not in text or f"</{name.lower()}>" not in text.lower():
            self.unknown_is_a_token.add(field)
            return label
        self.kept_as_text = True
        return None

    def learnt_too_late(self) -> bool:
        """Whether a token kept in an early row was later found to be a label, so that a second read is needed."""
        late = bool(self._skipped & self.labels or self._unknown_skipped & self.unknown_is_a_token)
        self._skipped.clear()
        self._unknown_skipped.clear()
        self.kept_as_text = self.kept_as_text and not late
        return late
