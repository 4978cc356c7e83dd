"""The task ``timing``: decide whether to speak or to stay silent."""

from collections.abc import Callable, Iterator
from typing import Any

from reference_models.benchmark.context import mentions, one_line, renamed
from reference_models.benchmark.items import SILENT, Item, Question, Style
from reference_models.benchmark.tasks import synthetic
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.tasks.reply import with_real_names, without_cue
from reference_models.benchmark.tasks.timing_cases import OPTIONS, generated_item
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Conversation, Target, stable_fraction
from reference_models.rows import Row, corpus_fields

_TEMPLATE = """\
{% if listed %}
You are {{ speaker }} in this group chat.
If it is your turn to speak, write your message. Otherwise write only [silent].
{% else %}
Read this group chat, and answer yes or no.
{% endif %}

{% if persona %}
About {{ speaker }}: {{ persona | join("; ") }}

{% endif %}
{{ transcript }}
{% if listed %}
{{ cue }}
{% else %}

Should {{ speaker }} speak next?
{% endif %}
"""
_SPEAKS = "(speaks)"
"""The prediction of a system that decides to speak, but writes no reply."""


class Timing(Task):
    """The model plays one member. After another member's turn, it replies or stays silent."""

    name = "timing"
    template = _TEMPLATE
    needs = "a member who sometimes speaks next and sometimes does not"
    metrics = ["timing_accuracy", "interruption_rate", "missed_rate"]
    headlines = {"timing_accuracy": "timing acc."}
    slices = {"case": ["interruption_rate", "missed_rate"]}
    raw = True  # cleaning would turn a reply that only repeats the conversation into a silence
    conversational = True
    allows_silence = True
    generates_examples = True

    def examples(self) -> list[Item]:
        if not self.has_corpus:
            return [generated_item(number, self.design) for number in synthetic.example_numbers(self.design)]
        # Where conversations overlap, a moment is tested once.
        moments = {
            (
                item.target.conversation.unit,
                item.speaker,
                item.target.context(1)[0].text,
                item.target.turn.text,
            ): item
            for conversation in self.corpus.split(self.design.split)
            for item in self._moments(conversation)
        }
        ordered = sorted(moments.values(), key=lambda item: stable_fraction(item.id))
        silent, speaking = ([item for item in ordered if item.gold == gold] for gold in (0, 1))
        # Equally many of both kinds give balanced accuracy its narrowest interval.
        return [item for pair in zip(silent, speaking, strict=False) for item in pair]

    def sample(self, items: list[Item]) -> list[Item]:
        """The examples already alternate between the two kinds, in random order."""
        return items[: self.design.examples]

    def _moments(self, conversation: Conversation) -> Iterator[Item]:
        """After each turn, one item for each other member who has spoken or was named in the context window."""
        turns = conversation.turns
        members = {turn.speaker for turn in turns if turn.speaker and turn.target}
        texts = (one_line(turn.text, self.design.characters) for turn in turns)
        everyone = conversation.roster
        named = [{name for _, _, name in mentions(text, everyone)} for text in texts]
        if self.design.agent:
            members = {self.design.agent}
        for position in range(1, len(turns)):
            last, start = turns[position - 1].speaker, max(0, position - self.design.turns)
            if last is None or turns[position].speaker is None:
                continue
            target = Target(conversation, position)
            present = {turn.speaker for turn in turns[start:position]}.union(*named[start:position])
            for member in (members & present) - {last}:
                fields = {"case": _case(member, named[position - 1] - {last})}
                yield Item(
                    f"{target.id}/{member}",
                    target,
                    member,
                    OPTIONS,
                    int(target.turn.speaker == member),
                    fields=fields,
                )

    def variables(self, view: View) -> dict[str, Any]:
        return view.context() | view.responder(with_link=False)

    def solution(self, question: Question) -> str:
        if question.style is Style.LIKELIHOOD:
            return super().solution(question)
        if not question.item.gold:
            return SILENT
        # A generated case has no real reply.
        return renamed(one_line(question.item.target.turn.text), question.names) or "Let me check."

    def record(self, item: Item) -> Row:
        row = corpus_fields(item.target, self.design.turns)
        # These describe the real next turn, which may be another member's.
        for field in ("reference", "addressee", "reply_to", "act", "act_source", "party_size"):
            row.pop(field, None)
        return row | {
            "id": item.id,
            "speaker": item.speaker,
            "case": item.fields["case"],
            "should_reply": bool(item.gold),
        }

    def exported(self, question: Question) -> Row:
        return {}

    def chosen(self, item: Item, index: int | None) -> Row:
        return {"prediction": _SPEAKS if index else None}

    def parse(self, question: Question, text: str) -> Row:
        reply = without_cue(text, question)
        # Models that are asked for the marker often add a reason after it.
        silent = not reply or reply.lstrip("*_`\"' ").casefold().startswith(SILENT)
        return {"prediction": None if silent else with_real_names(reply, question)}

    def baselines(self) -> dict[str, list[Row]]:
        rules: dict[str, Callable[[Item], bool]] = {
            "always": lambda item: True,
            "never": lambda item: False,
            "when named": lambda item: bool(mentions(item.target.context(1)[0].text, [item.speaker or ""])),
            "spoke two turns ago": lambda item: item.target.context(2)[0].speaker == item.speaker,
        }
        return {name: [self.chosen(item, rule(item)) for item in self.items] for name, rule in rules.items()}


def _case(member: str, named: set[str]) -> str:
    """Whom the last turn names."""
    if member in named:
        return "named"
    return "another is named" if named else "nobody is named"
