"""The task ``reply``: write the next turn."""

from mpc_eval.evaluation.trivial_baselines import CONSTANT_REPLY
from reference_models.benchmark import answers
from reference_models.benchmark.context import one_line, renamed
from reference_models.benchmark.items import Item, Question, Style
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.view import View
from reference_models.corpora.personas import persona_items
from reference_models.rows import Row, corpus_fields

_TEMPLATE = """\
Write the next turn of this conversation, and nothing else.

{% if persona %}
About {{ speaker }}: {{ persona | join("; ") }}

{% endif %}
{{ transcript }}
{{ cue }}
"""


class Reply(Task):
    """The model writes one turn, which is compared with the real turn. A local model also scores the real turn."""

    name = "reply"
    template = _TEMPLATE
    needs = "a turn that is short enough (see --characters)"
    metrics = None
    headlines = {"rougeL": "reply ROUGE-L", "bits_per_byte": "reply bits/byte"}
    version = 2
    writes = True
    conversational = True

    def examples(self) -> list[Item]:
        return [Item.of(target) for target in self.targets()]

    def options(self, view: View) -> list[str]:
        return [renamed(one_line(view.item.target.turn.text), view.names)]

    def record(self, item: Item) -> Row:
        row = corpus_fields(item.target, self.design.turns)
        speaker = item.speaker or ""
        if tags := item.target.conversation.personas.get(speaker):
            row["persona"] = persona_items("sent", speaker, tags, self.corpus.explanations)
        return row

    def exported(self, question: Question) -> Row:
        return {}

    def parse(self, question: Question, text: str) -> Row:
        """A model that continues a transcript is stopped at the end of its turn, whatever kind of model it is."""
        reply = without_cue(text, question)
        if question.style is not Style.TURNS:
            speakers = {question.speaker, *(turn.speaker or "" for turn in question.turns)}
            reply = answers.first_turn(reply, speakers)
        row = {"prediction": with_real_names(reply, question)}
        return row if reply == text.strip() else row | {"answer_text": text}

    def baselines(self) -> dict[str, list[Row]]:
        return {
            "constant": [{"prediction": CONSTANT_REPLY} for _ in self.items],
            "last turn": [{"prediction": item.target.context(1)[0].text} for item in self.items],
        }


def without_cue(text: str, question: Question) -> str:
    """A model that continues a transcript may repeat its own label. An agent's text is taken as it is."""
    return text.strip() if question.style is Style.TURNS else answers.without_label(text, question.speaker)


def with_real_names(text: str, question: Question) -> str:
    """Restore anonymous speakers' names, so that the text can be compared with the corpus."""
    return renamed(text, {alias: name for name, alias in question.names.items()})
