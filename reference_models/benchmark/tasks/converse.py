"""The task ``converse``: continue a real conversation for several turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec.structs import replace as changed

from reference_models.benchmark.context import one_line, renamed
from reference_models.benchmark.items import Item, Question
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.tasks.reply import Reply, with_real_names, without_cue
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Conversation, Target, Turn
from reference_models.rows import Row

_SHORTEST_OPENING = 2


class Converse(Task):
    """The model plays each member in the real order of speakers, and reads the turns that it wrote before."""

    name = "converse"
    template = Reply.template
    needs = f"a conversation with {_SHORTEST_OPENING} turns more than --new-turns"
    metrics = ["impersonation", "echo", "unanswered", "agreement_rate"]
    headlines = dict(zip(metrics, ["impersonation", "echo", "unanswered", "agreement"], strict=True))
    writes = True
    conversational = True
    multi_turn = True

    def examples(self) -> list[Item]:
        return [
            item
            for conversation in self.corpus.split(self.design.split)
            for item in self._openings(conversation)
        ]

    def _openings(self, conversation: Conversation) -> Iterator[Item]:
        """Cut a conversation into excerpts that do not overlap, each with an opening and its continuation."""
        # The links and acts of real turns do not apply to generated turns, so neither side has them.
        turns = [
            Turn(turn.text, turn.speaker) for turn in conversation.turns if turn.speaker and turn.text.strip()
        ]
        size = max(self.design.turns, _SHORTEST_OPENING) + self.design.new_turns
        for start in range(0, len(turns), size):
            part = turns[start : start + size]
            opening = len(part) - self.design.new_turns
            if opening >= _SHORTEST_OPENING and len({turn.speaker for turn in part}) > 1:
                name = f"{conversation.id}/{start + opening}"
                excerpt = Conversation(
                    name,
                    part,
                    conversation.split,
                    conversation.personas,
                    conversation.meta,
                    conversation.unit,
                )
                yield replace(Item.of(Target(excerpt, opening)), id=name)

    def options(self, view: View) -> list[str]:
        return []

    def solution(self, question: Question) -> str:
        return renamed(one_line(question.item.target.turn.text), question.names)

    def parse(self, question: Question, text: str) -> Row:
        """Other members' lines stay in the text, because ``impersonation`` measures them."""
        return {"prediction": with_real_names(without_cue(text, question), question)}

    def next_item(self, item: Item, answer: Row) -> Item | None:
        conversation, position = item.target
        if position + 1 == len(conversation.turns):
            return None
        turns = list(conversation.turns)
        # A member who stays silent adds no turn to the context.
        written = [Turn(answer["prediction"], item.speaker)] if answer["prediction"] else []
        turns[position : position + 1] = written
        target = Target(changed(conversation, turns=turns), position + len(written))
        return replace(Item.of(target), id=item.id)

    def record(self, item: Item) -> Row:
        context = [{"speaker": turn.speaker, "text": turn.text} for turn in item.target.context()]
        return {"id": item.id, "dialogue_id": item.target.conversation.unit, "context": context}

    def combined(self, item: Item, given: Sequence[Row]) -> Row:
        real = item.target.conversation.turns[item.target.position :]
        pairs = zip(real, given, strict=True)
        return {"turns": [{"speaker": turn.speaker, "text": answer["prediction"]} for turn, answer in pairs]}

    def baselines(self) -> dict[str, list[Row]]:
        rows = []
        for item in self.items:
            real = item.target.conversation.turns[item.target.position :]
            rows.append(self.combined(item, [{"prediction": turn.text} for turn in real]))
        return {"people": rows}
