"""Trivial baselines for planning: the most frequent act overall, or after the parent's act."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from mpc_eval import InputError
from reference_models.corpora.conversation import Corpus, Target
from reference_models.model import Model, Row
from reference_models.settings import Decoding, Settings

_ANY = "*"


class LookupSettings(Settings, frozen=True):
    given: Literal["nothing", "parent", "parent-and-opener"] = "parent"
    """The last also knows whether the speaker opened the thread, and whether the parent is its first post."""


class ActLookup(Model[Row, list[Row]]):
    """Its reply is the parent's text, so it is also a trivial baseline for word overlap."""

    settings_type = LookupSettings

    def __init__(self, settings: LookupSettings, table: Mapping[str, str]) -> None:
        super().__init__()
        self.settings, self.table = settings, dict(table)

    @classmethod
    def create(cls, settings: LookupSettings, corpus: Corpus) -> Self:
        counts = defaultdict[str, Counter[str]](Counter)
        for target in corpus.targets("train"):
            if target.turn.act:
                for key in {_ANY, _key(settings, target)}:
                    counts[key][target.turn.act] += 1
        if not counts:
            raise InputError(f"the train split of corpus {corpus.name!r} has no reply with an act")
        return cls(settings, {key: counts[key].most_common(1)[0][0] for key in sorted(counts)})

    @classmethod
    def restore(cls, settings: LookupSettings, assets: Mapping[str, Any]) -> Self:
        return cls(settings, assets["table"])

    def assets(self) -> dict[str, Any]:
        return {"table": self.table}

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Row]:
        return [
            {
                "prediction": (target.parent or target.context(1)[0]).text,
                "predicted_act": self.table.get(_key(self.settings, target), self.table[_ANY]),
            }
            for target in targets
        ]

    def collate(self, examples: Sequence[Row]) -> list[Row]:
        return list(examples)

    def decode(self, batch: list[Row], decoding: Decoding) -> list[Row]:
        return batch


def _key(settings: LookupSettings, target: Target) -> str:
    if settings.given == "nothing":
        return _ANY
    key = f"after {target.parent.act if target.parent else None}"
    if settings.given == "parent-and-opener":
        key += f", opener {target.by_opener}, top {target.turn.reply_to == 0}"
    return key
