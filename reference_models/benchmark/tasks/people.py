"""The tasks ``speaker`` and ``addressee``, whose answer is one of the speakers in the context window."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from reference_models.benchmark.context import (
    aliases,
    mentions,
    positions_in_window,
    shuffled,
    speakers_in_window,
)
from reference_models.benchmark.items import Item
from reference_models.benchmark.options import Setting
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Target
from reference_models.rows import Row

_SPEAKER_TEMPLATE = """\
Say who speaks next in this conversation.

{{ transcript }}

{% if listed %}
Give only one of: {{ options | join(", ") }}.
{% endif %}
The next speaker is:
"""
_ADDRESSEE_TEMPLATE = """\
Say whom the last turn of this conversation answers.

{% if persona %}
About {{ speaker }}: {{ persona | join("; ") }}

{% endif %}
{{ transcript }}
{{ cue }} {{ reply }}

{% if listed %}
Give only one of: {{ options | join(", ") }}.
{% endif %}
In the last turn, {{ speaker }} answers:
"""


class _PersonTask(Task):
    def _items(self, target: Target, people: Sequence[str], gold: str | None) -> list[Item]:
        """A turn whose answer is not in the context is excluded, since that name would stand out."""
        if len(people) < 2 or gold is None or gold not in people:
            return []
        options = shuffled(people, self.design.seed, self.name, target.id)
        return [Item.of(target, options, options.index(gold))]

    def aliases(self, target: Target, speaker: str | None, setting: Setting) -> dict[str, str]:
        """Speakers are always anonymous. With real names, a model could win by knowing who talks most."""
        return aliases(target, speaker, self.design)

    def options(self, view: View) -> list[str]:
        return [view.names[option] for option in view.item.options]

    def _latest_first(self, item: Item) -> list[int]:
        people = speakers_in_window(item.target, self.design)
        return [item.options.index(person) for person in people if person in item.options]


class Speaker(_PersonTask):
    """The model predicts who speaks next."""

    name = "speaker"
    template = _SPEAKER_TEMPLATE
    needs = "a turn by one of two or more speakers in the context window"
    metrics = ["speaker_accuracy"]
    headlines = {"speaker_accuracy": "speaker acc."}

    def examples(self) -> list[Item]:
        return [
            item
            for target in self.targets()
            for item in self._items(target, speakers_in_window(target, self.design), target.turn.speaker)
        ]

    def variables(self, view: View) -> dict[str, Any]:
        # No persona is shown, because a corpus may have personas only for the speakers of its examples.
        return view.context()

    def baselines(self) -> dict[str, list[Row]]:
        return {
            "chance": self.chance(),
            "last speaker": [self.chosen(item, self._latest_first(item)[0]) for item in self.items],
            "last speaker but one": [self.chosen(item, self._latest_first(item)[1]) for item in self.items],
            "most frequent": [self.chosen(item, self._most_frequent(item)) for item in self.items],
        }

    def _most_frequent(self, item: Item) -> int:
        """A tie goes to the most recent speaker."""
        turns = item.target.conversation.turns
        counts = Counter(
            turns[position].speaker for position in positions_in_window(item.target, self.design)
        )
        return max(self._latest_first(item), key=lambda index: counts[item.options[index]])


class Addressee(_PersonTask):
    """The model predicts whom a given turn answers."""

    name = "addressee"
    template = _ADDRESSEE_TEMPLATE
    needs = (
        "a turn whose reply link or addressee names one of two or more other speakers in the context window"
    )
    metrics = ["addressee_accuracy"]
    headlines = {"addressee_accuracy": "addressee acc."}

    def examples(self) -> list[Item]:
        items = []
        for target in self.targets():
            others = [name for name in speakers_in_window(target, self.design) if name != target.turn.speaker]
            items += self._items(target, others, target.addressee)
        return items

    def variables(self, view: View) -> dict[str, Any]:
        reply = view.shown(view.item.target.position)["text"]
        return view.context() | view.responder(with_link=False) | {"reply": reply}

    def baselines(self) -> dict[str, list[Row]]:
        return {
            "chance": self.chance(),
            "last other speaker": [self.chosen(item, self._latest_first(item)[0]) for item in self.items],
            "name in the reply": [self.chosen(item, self._named(item)) for item in self.items],
        }

    def _named(self, item: Item) -> int:
        """The first person that the reply names, or else the last other speaker."""
        named = mentions(item.target.turn.text, item.options)
        return item.options.index(named[0][2]) if named else self._latest_first(item)[0]
