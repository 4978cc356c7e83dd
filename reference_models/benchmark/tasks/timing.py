"""The task ``timing``: decide whether to speak or to stay silent."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from reference_models.benchmark import answers
from reference_models.benchmark.context import mentions, one_line, renamed, shuffled
from reference_models.benchmark.items import SILENT, Item, Question, Style
from reference_models.benchmark.tasks import synthetic
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.tasks.reply import with_real_names
from reference_models.benchmark.tasks.timing_cases import OPTIONS, generated_item
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Conversation, Target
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
    conversational = True
    allows_silence = True
    generates_examples = True

    def examples(self) -> list[Item]:
        if not self.has_corpus:
            return [generated_item(number, self.design) for number in synthetic.example_numbers(self.design)]
        distinct: dict[object, Item] = {}
        items = []
        for conversation in self.corpus.split(self.design.split):
            for pair in self._pairs(conversation):
                # Where conversations overlap, a moment is tested once.
                if all(distinct.setdefault(_moment(item), item) is item for item in pair):
                    items += pair
        return items

    def _pairs(self, conversation: Conversation) -> Iterator[list[Item]]:
        """Pairs of a moment when a member spoke and one when the same member did not.

        Each member has equally many of both, so a model gains nothing from knowing who is talkative.
        """
        turns = conversation.turns
        members = {turn.speaker for turn in turns if turn.speaker and turn.target}
        named = [
            {name for _, _, name in mentions(one_line(t.text, self.design.characters), members)}
            for t in turns
        ]
        moments = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
        for position in range(1, len(turns)):
            last, start = turns[position - 1].speaker, max(0, position - self.design.turns)
            if last is None or turns[position].speaker is None:
                continue
            # A member takes part in the discussion by speaking or by being named in the context window.
            present = {turn.speaker for turn in turns[start:position]}.union(*named[start:position])
            for member in members & present - {last}:
                moments[member][turns[position].speaker == member].append(str(position))
        for member in sorted(moments) if self.design.agent is None else {self.design.agent} & moments.keys():
            silent, speaking = (shuffled(each, conversation.id, member) for each in moments[member])
            for positions in zip(silent, speaking, strict=False):
                pair = f"{conversation.id}/{positions[0]}/{member}"
                items = []
                for gold, position in enumerate(map(int, positions)):
                    target = Target(conversation, position)
                    case = _case(member, named[position - 1] - {turns[position - 1].speaker})
                    fields = {"case": case, "balanced_pair": pair}
                    items.append(Item(f"{target.id}/{member}", target, member, OPTIONS, gold, fields=fields))
                yield items

    def sample_key(self, item: Item) -> str:
        return str(item.fields.get("balanced_pair", item.id))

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
        reply = answers.without_cue(text, question.speaker)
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


def _moment(item: Item) -> object:
    return item.target.conversation.unit, item.speaker, item.target.context(1)[0].text, item.target.turn.text
