"""The task ``select``: rank the real next turn among ten candidates."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from reference_models.benchmark import answers
from reference_models.benchmark.context import one_line, positions_in_window, renamed, shuffled
from reference_models.benchmark.items import Item, Question, Style
from reference_models.benchmark.tasks.base import Task, parsed
from reference_models.benchmark.tasks.distractors import CANDIDATES, candidate_sets
from reference_models.benchmark.view import NOBODY, View
from reference_models.rows import Row

_TEMPLATE = """\
{% if listed %}
Which candidate is the next turn of this conversation?
{% else %}
Write the next turn of this conversation, and nothing else.
{% endif %}

{% if persona %}
About {{ speaker }}: {{ persona | join("; ") }}

{% endif %}
{{ transcript }}
{{ cue }}
{% if listed %}

Candidates:
{% for option in options %}
{{ loop.index }}. {{ option }}
{% endfor %}

Rank all candidates, the likeliest first. Give only their numbers, separated by commas.
{% endif %}
"""


class Select(Task):
    """Response selection. By likelihood, a candidate's score is how much more probable the context makes it."""

    name = "select"
    template = _TEMPLATE
    needs = f"{CANDIDATES} different replies that are not in each other's context"
    metrics = ["recall1", "recall2", "recall5", "mrr"]
    headlines = {"recall1": "select R@1"}

    def examples(self) -> list[Item]:
        targets = self.targets()
        sets = candidate_sets(targets, self.design)
        items = []
        for target in targets if sets else ():
            by_id = {candidate.id: candidate for candidate in sets[target.id]}
            order = shuffled(by_id, self.design.seed, self.name, target.id)
            candidates = tuple(by_id[key] for key in order)
            texts = tuple(one_line(candidate.turn.text) for candidate in candidates)
            items.append(
                Item(target.id, target, target.turn.speaker, texts, order.index(target.id), candidates)
            )
        return items

    def blank_variables(self) -> dict[str, Any]:
        return {"turns": [], "transcript": "", "persona": [], "speaker": NOBODY, "cue": f"{NOBODY}:"}

    def options(self, view: View) -> list[str]:
        # Each candidate gets the aliases of its own conversation. Otherwise only the real reply would contain one.
        return [
            renamed(text, self.aliases(source, source.turn.speaker, view.setting))
            for text, source in zip(view.item.options, view.item.candidates, strict=True)
        ]

    def solution(self, question: Question) -> str:
        if question.style is Style.LIKELIHOOD:
            return super().solution(question)
        gold = question.item.gold
        others = [index for index in range(len(question.options)) if index != gold]
        return ", ".join(str(index + 1) for index in [gold, *others])

    def record(self, item: Item) -> Row:
        return super().record(item) | {"gold_candidate": item.gold}

    def scored(self, item: Item, scores: Sequence[float]) -> Row:
        return {"candidate_scores": list(scores)}

    def parse(self, question: Question, text: str) -> Row:
        """The candidates that the answer omits tie for the last ranks."""
        ranking = answers.ranking(text, len(question.options))
        scores = [0.0] * len(question.options)
        for rank, index in enumerate(ranking):
            scores[index] = len(scores) - rank
        return self.scored(question.item, scores) | parsed(text, readable=bool(ranking))

    def baselines(self) -> dict[str, list[Row]]:
        return {
            "chance": [self.scored(item, [0.0] * len(item.options)) for item in self.items],
            "word overlap": [self.scored(item, self._overlaps(item)) for item in self.items],
        }

    def _overlaps(self, item: Item) -> list[float]:
        """The TF-IDF cosine of each candidate with the context, without the context's norm, which all share."""
        turns = item.target.conversation.turns
        in_window = positions_in_window(item.target, self.design)
        context = self._weights(" ".join(turns[position].text for position in in_window))
        scores = []
        for text in item.options:
            weights = self._weights(text)
            shared = sum(weight * context.get(word, 0.0) for word, weight in weights.items())
            scores.append(shared / math.hypot(*weights.values()) if shared else 0.0)
        return scores

    def _weights(self, text: str) -> dict[str, float]:
        return {word: count * self._idf[word] for word, count in Counter(_words(text)).items()}

    @cached_property
    def _idf(self) -> dict[str, float]:
        """Each word's inverse document frequency over the turns of the split."""
        texts = [target.turn.text for target in self.corpus.turns(self.design.split)]
        counts = Counter(word for text in texts for word in set(_words(text)))
        return {word: math.log(len(texts) / count) for word, count in counts.items()}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
