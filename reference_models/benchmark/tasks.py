"""The examples of each task, with their options. Nothing here knows a model or a prompt."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mpc_eval import InputError
from reference_models import batching
from reference_models.benchmark.choices import Design
from reference_models.benchmark.context import one_line, shuffled, speakers_in_view
from reference_models.benchmark.distractors import CANDIDATES, candidate_sets
from reference_models.corpora.conversation import Corpus, Target
from reference_models.model import corpus_fields
from reference_models.persona.examples import persona_items
from reference_models.predictor import Row

# Rarer labels are slips of annotation, such as the one "C" among Molweni's 68,570.
_RAREST_ACT = 0.001

_NEEDS = {
    "reply": "a turn that is short enough (see --characters)",
    "speaker": "a turn by one of two or more speakers in view",
    "addressee": "a turn whose reply link or addressee names one of two or more other speakers in view",
    "select": f"{CANDIDATES} different replies that are not in view of each other",
    "act": "a turn with an act, and two or more acts in the train split",
}


class NoExamples(InputError):
    """The corpus does not allow a task."""


@dataclass(frozen=True)
class Item:
    """One example of one task."""

    task: str
    target: Target
    options: tuple[str, ...] = ()
    """Speakers, acts or replies, as the corpus spells them. ``reply`` has none."""
    gold: int = 0
    candidates: tuple[Target, ...] = ()
    """For ``select``, the turn that each option comes from."""


def task_items(task: str, corpus: Corpus, design: Design) -> list[Item]:
    """The examples of a task, in the corpus's order."""
    targets = list(
        _distinct(t for t in corpus.targets(design.split) if len(t.turn.text) <= design.characters)
    )
    if task == "select":
        items = list(_select_items(targets, design))
    elif task == "act":
        items = list(_act_items(targets, corpus))
    elif task == "reply":
        items = [Item(task, target) for target in targets]
    else:
        items = list(_people_items(task, targets, design))
    if not items:
        raise NoExamples(
            f"the {design.split} split of corpus {corpus.name!r} has no example of {task}, which needs {_NEEDS[task]}"
        )
    by_id = {item.target.id: item for item in items}
    return [by_id[target.id] for target in batching.subset([item.target for item in items], design.examples)]


def _distinct(targets: Iterable[Target]) -> Iterator[Target]:
    """Where conversations overlap, a turn is tested once."""
    seen = set()
    for target in targets:
        conversation = target.conversation
        before = conversation.turns[target.position - 1]
        key = (conversation.unit, before.text, target.turn.speaker, target.turn.text)
        if key not in seen:
            seen.add(key)
            yield target


def _people_items(task: str, targets: Sequence[Target], design: Design) -> Iterator[Item]:
    """The options are those in view alone: a newcomer among them would give the answer away."""
    for target in targets:
        turn = target.turn
        people = speakers_in_view(target, design)
        gold = turn.speaker
        if task == "addressee":
            people = [person for person in people if person != turn.speaker]
            gold = target.addressee
        if len(people) > 1 and gold is not None and gold in people:
            options = shuffled(people, design.seed, task, target.id)
            yield Item(task, target, tuple(options), options.index(gold))


def _act_items(targets: Sequence[Target], corpus: Corpus) -> Iterator[Item]:
    counts = Counter(target.turn.act for target in corpus.targets("train") if target.turn.act)
    acts = tuple(sorted(act for act, count in counts.items() if count >= _RAREST_ACT * counts.total()))
    for target in targets:
        if len(acts) > 1 and target.turn.act in acts:
            yield Item("act", target, acts, acts.index(target.turn.act))


def _select_items(targets: Sequence[Target], design: Design) -> Iterator[Item]:
    sets = candidate_sets(targets, design)
    if not sets:
        return
    for target in targets:
        by_id = {candidate.id: candidate for candidate in sets[target.id]}
        order = shuffled(by_id, design.seed, "select", target.id)
        candidates = tuple(by_id[key] for key in order)
        texts = tuple(one_line(candidate.turn.text) for candidate in candidates)
        yield Item("select", target, texts, order.index(target.id), candidates)


def gold_record(item: Item, corpus: Corpus, design: Design) -> Row:
    """The corpus's side of a row of the task's file."""
    row = corpus_fields(item.target, design.turns)
    if item.task == "reply":
        speaker = item.target.turn.speaker or ""
        if tags := item.target.conversation.personas.get(speaker):
            row["persona"] = persona_items("sent", speaker, tags, corpus.explanations)
        return row
    # Nothing is written in the other tasks, so there is nothing to hold against a reference.
    row["turn_text"] = row.pop("reference")
    row["options"] = item.options
    if item.task == "select":
        row["gold_candidate"] = item.gold
    return row


def choice_fields(item: Item, choice: int | None) -> Row:
    """The model's side of a row, where it named one option, or none that could be read."""
    return {f"predicted_{item.task}": None if choice is None else item.options[choice]}


def score_fields(item: Item, scores: Sequence[float]) -> Row:
    """The model's side of a row, where it gave each option a score."""
    if item.task == "select":
        return {"candidate_scores": list(scores)}
    return choice_fields(item, scores.index(max(scores))) | {"option_scores": list(scores)}
