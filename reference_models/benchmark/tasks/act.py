"""The task ``act``: predict the discourse act of the next turn."""

from collections import Counter, defaultdict
from typing import Any

from reference_models.benchmark.items import Item, Question
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.view import View, act_words
from reference_models.corpora.conversation import Target
from reference_models.rows import Row

_TEMPLATE = """\
Say what kind of turn comes next in this conversation. Give only one of: {{ options | join(", ") }}.

{% if persona %}
About {{ speaker }}: {{ persona | join("; ") }}

{% endif %}
{{ transcript }}

{% if parent %}
Next, {{ speaker }} replies to {{ parent.speaker }}'s "{{ parent.text }}"
{% else %}
Next, {{ speaker }} speaks.
{% endif %}
The kind of turn is:
"""
# Rarer labels are annotation errors, such as the single "C" among Molweni's 68,570 labels.
_RAREST_ACT = 0.001


class Act(Task):
    """The model chooses among the acts of the train split. It is told which turn the next turn answers."""

    name = "act"
    template = _TEMPLATE
    needs = "a turn with an act, and two or more acts in the train split"
    metrics = ["act_accuracy", "act_macro_f1"]
    headlines = {"act_accuracy": "act acc."}

    def _training_counts(self) -> Counter[str]:
        return Counter(target.turn.act for target in self.corpus.targets("train") if target.turn.act)

    def examples(self) -> list[Item]:
        counts = self._training_counts()
        acts = sorted(act for act, count in counts.items() if count >= _RAREST_ACT * counts.total())
        return [
            Item.of(target, acts, acts.index(target.turn.act))
            for target in self.targets()
            if len(acts) > 1 and target.turn.act and target.turn.act in acts
        ]

    def variables(self, view: View) -> dict[str, Any]:
        parent = view.item.target.turn.reply_to
        return super().variables(view) | {"parent": None if parent is None else view.shown(parent)}

    def options(self, view: View) -> list[str]:
        words = [act_words(act) for act in view.item.options]
        return words if len(set(words)) == len(words) else list(view.item.options)

    def exported(self, question: Question) -> Row:
        return super().exported(question) | {"act": self.solution(question)}

    def baselines(self) -> dict[str, list[Row]]:
        overall = self._training_counts()
        after = defaultdict[str | None, Counter[str]](Counter)
        for target in self.corpus.targets("train"):
            if target.turn.act:
                after[_parent_act(target)][target.turn.act] += 1

        def most_frequent(counts: Counter[str]) -> Row:
            return {"predicted_act": counts.most_common(1)[0][0]}

        return {
            "majority": [most_frequent(overall) for _ in self.items],
            "parent's act": [
                most_frequent(after.get(_parent_act(item.target), overall)) for item in self.items
            ],
        }


def _parent_act(target: Target) -> str | None:
    return target.parent.act if target.parent else None
