"""Settings, example encoding and the gold fields of a prediction, shared by all persona systems."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated

from msgspec import Meta

from mpc_eval import InputError
from reference_models.corpora.conversation import (
    Conversation,
    Corpus,
    Target,
    Turn,
    stable_fraction,
)
from reference_models.corpora.personas import PersonaKind, persona_items
from reference_models.corpora.statistics import CONTEXT_TURNS
from reference_models.model import Row, corpus_fields
from reference_models.persona.batches import NOBODY, Example, Words
from reference_models.persona.vocabulary import END, UNKNOWN, Vocabulary, split_words
from reference_models.settings import Count, NonNegative, Settings


class PersonaSettings(Settings, frozen=True):
    """The ``[model]`` table. The defaults are the paper's, where it gives one."""

    persona: PersonaKind = "sent"
    vocabulary: Annotated[int, Meta(ge=3)] = 50_000
    vectors: str = ""
    """Initial embeddings, named as for ``mpc-eval --vectors``. Their dimension overrides ``embedding``."""
    embedding: Annotated[int, Meta(ge=1, le=8192)] = 300
    hidden: Annotated[int, Meta(ge=2, le=8192, multiple_of=2)] = 800
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.3
    encoder_rate: Annotated[float, Meta(ge=1e-4, le=1)] = 1.0
    """The learning rate of the encoders and attention, as a fraction of the main rate."""
    context_turns: Count = CONTEXT_TURNS
    turn_words: Count = 50
    """Context turns are truncated to this many words, keeping the end."""
    reply_words: Count = 50
    """Training replies are truncated to this many words. Dev and test replies are scored in full."""
    item_words: Count = 200
    """Each tag with its explanation is truncated to this many words."""
    addressee_weight: NonNegative = 0.0
    """The weight of a supervised loss on labelled addressees, which the paper does not use."""


def reply_vocabulary(settings: PersonaSettings, corpus: Corpus) -> Vocabulary:
    if not (targets := corpus.targets("train")):
        raise InputError(f"corpus {corpus.name!r} has no training example; prepare one with a train split")
    return Vocabulary.most_frequent((target.turn.text for target in targets), settings.vocabulary)


def persona_words(settings: PersonaSettings, corpus: Corpus, vocabulary: Vocabulary) -> list[str]:
    """The words of the training personas that are outside the reply vocabulary, as many tags are."""
    personas = {(name, tuple(tags)) for c in corpus.split("train") for name, tags in c.personas.items()}
    items = {
        i for persona in personas for i in persona_items(settings.persona, *persona, corpus.explanations)
    }
    words = {word for item in items for word in split_words(item)[: settings.item_words]}
    return sorted(words - set(vocabulary.words))


def encode_reply(settings: PersonaSettings, words: Words, target: Target) -> Words:
    """A truncated reply has no end token, so that the model does not learn to stop there."""
    whole = (*words, END)
    return whole[: settings.reply_words] if target.conversation.split == "train" else whole


def encode_examples(
    settings: PersonaSettings,
    vocabulary: Vocabulary,
    extra_words: Sequence[str],
    corpus: Corpus,
    targets: Sequence[Target],
) -> list[Example]:
    with_extras = vocabulary.extended(extra_words)
    words = cache(vocabulary.encode)

    @cache
    def persona(name: str, tags: tuple[str, ...]) -> tuple[Words, ...]:
        items = persona_items(settings.persona, name, tags, corpus.explanations)
        return tuple(with_extras.encode(item)[: settings.item_words] or (UNKNOWN,) for item in items)

    def example(target: Target) -> Example:
        context, tags = target.context(settings.context_turns), target.conversation.personas
        spoken = (turn.speaker for turn in reversed(context) if turn.speaker is not None)
        names = tuple(dict.fromkeys([target.turn.speaker, *spoken]))
        slots = {name: slot for slot, name in enumerate(names) if name is not None}
        speakers = tuple([NOBODY if turn.speaker is None else slots[turn.speaker] for turn in context])
        addressees = _addressees(target, [*context, target.turn], [*speakers, 0], slots)
        return Example(
            turns=tuple([words(turn.text)[-settings.turn_words :] or (UNKNOWN,) for turn in context]),
            speakers=speakers,
            addressees=addressees,
            personas=tuple([persona(name, tuple(tags[name])) if name in tags else () for name in names]),
            reply=encode_reply(settings, words(target.turn.text), target),
            names=names,
            key=int(stable_fraction(target.id) * 2**48),
            label=NOBODY if labelled_addressee(target.conversation, target.turn) is None else addressees[-1],
        )

    return [example(target) for target in targets]


def labelled_addressee(conversation: Conversation, turn: Turn) -> str | None:
    """A turn's labelled addressee, or else the speaker of the turn that it replies to."""
    if turn.sole_addressee is None and turn.reply_to is not None:
        return conversation.turns[turn.reply_to].speaker
    return turn.sole_addressee


def _addressees(
    target: Target, turns: Sequence[Turn], speakers: Sequence[int], slots: Mapping[str, int]
) -> tuple[int, ...]:
    """Each turn's addressee as the corpus labels it, or else the last other speaker."""
    found = []
    last = before_last = NOBODY
    for turn, speaker in zip(turns, speakers, strict=True):
        if speaker not in (NOBODY, last):
            last, before_last = speaker, last
        label = labelled_addressee(target.conversation, turn)
        addressee = before_last if label is None else slots.get(label, NOBODY)
        found.append(NOBODY if speaker in (NOBODY, addressee) else addressee)
    return tuple(found)


def prediction_fields(settings: PersonaSettings, corpus: Corpus, target: Target) -> Row:
    """Personas are always written as tags with sentences, so that persona metrics compare across systems."""
    present = {turn.speaker for turn in [*target.context(settings.context_turns), target.turn]}
    personas = {
        name: persona_items("sent", name, tags, corpus.explanations)
        for name, tags in target.conversation.personas.items()
        if tags and name in present
    }
    return corpus_fields(target, settings.context_turns) | {"personas": personas}
