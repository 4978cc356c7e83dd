"""Rules that read little or nothing, and that a model should beat."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from reference_models.benchmark.choices import Design
from reference_models.benchmark.context import mentions, positions_in_view, speakers_in_view
from reference_models.benchmark.tasks import Item, choice_fields, score_fields
from reference_models.corpora.conversation import Corpus
from reference_models.discourse.lookup import ActLookup, LookupSettings
from reference_models.predictor import Row

_CONSTANT_REPLY = "I don't know."


class Floors:
    def __init__(self, corpus: Corpus, design: Design) -> None:
        self.corpus, self.design = corpus, design

    def rows(self, items: Sequence[Item]) -> dict[str, list[Row]]:
        """By each floor's name, its side of the rows of one task."""
        task = items[0].task
        if task == "act":
            return {
                "majority": self._acts(items, LookupSettings("nothing")),
                "parent's act": self._acts(items, LookupSettings("parent")),
            }
        rules: dict[str, dict[str, Callable[[Item], Row]]] = {
            "reply": {
                "constant": lambda item: {"prediction": _CONSTANT_REPLY},
                "last turn": lambda item: {"prediction": item.target.context(1)[0].text},
            },
            "speaker": {
                "last speaker": partial(self._recent, 0),
                "last speaker but one": partial(self._recent, 1),
                "most frequent": self._most_frequent,
            },
            "addressee": {"last other speaker": partial(self._recent, 0), "name in the reply": self._named},
            "select": {"word overlap": self._overlap},
        }
        found = {} if task == "reply" else {"chance": _chance(items)}
        return found | {name: [rule(item) for item in items] for name, rule in rules[task].items()}

    def _latest_first(self, item: Item) -> list[int]:
        people = speakers_in_view(item.target, self.design)
        return [item.options.index(person) for person in people if person in item.options]

    def _recent(self, place: int, item: Item) -> Row:
        return choice_fields(item, self._latest_first(item)[place])

    def _most_frequent(self, item: Item) -> Row:
        """Of the turns in view; among equals, the latest to speak."""
        turns = item.target.conversation.turns
        counts = Counter(turns[position].speaker for position in positions_in_view(item.target, self.design))
        return choice_fields(item, max(self._latest_first(item), key=lambda i: counts[item.options[i]]))

    def _named(self, item: Item) -> Row:
        """The first that the reply names, or else the last other speaker."""
        if named := mentions(item.target.turn.text, item.options):
            return choice_fields(item, item.options.index(named[0][2]))
        return self._recent(0, item)

    def _acts(self, items: Sequence[Item], settings: LookupSettings) -> list[Row]:
        rows = ActLookup.create(settings, self.corpus).examples(self.corpus, [item.target for item in items])
        return [{"predicted_act": row["predicted_act"]} for row in rows]

    @cached_property
    def _rarity(self) -> dict[str, float]:
        """Each word's inverse document frequency over the turns of the split."""
        texts = [target.turn.text for target in self.corpus.turns(self.design.split)]
        counts = Counter(word for text in texts for word in set(_words(text)))
        return {word: math.log(len(texts) / count) for word, count in counts.items()}

    def _overlap(self, item: Item) -> Row:
        """The TF-IDF cosine with the turns in view, but for their length, which all candidates share."""
        turns = item.target.conversation.turns
        in_view = positions_in_view(item.target, self.design)
        context = self._weights(" ".join(turns[position].text for position in in_view))
        scores = []
        for text in item.options:
            weights = self._weights(text)
            shared = sum(weight * context.get(word, 0.0) for word, weight in weights.items())
            scores.append(shared / math.hypot(*weights.values()) if shared else 0.0)
        return score_fields(item, scores)

    def _weights(self, text: str) -> dict[str, float]:
        return {word: count * self._rarity[word] for word, count in Counter(_words(text)).items()}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _chance(items: Sequence[Item]) -> list[Row]:
    """Right as often as guessing is on average, to within one row. A real draw would add noise to a known figure."""
    if items[0].task == "select":
        return [score_fields(item, [0.0] * len(item.options)) for item in items]
    rows = []
    due = 0.5
    for item in items:
        due += 1 / len(item.options)
        choice = (item.gold + 1) % len(item.options)
        if due >= 1:
            choice, due = item.gold, due - 1
        rows.append(choice_fields(item, choice))
    return rows
