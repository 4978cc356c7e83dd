"""The act parser: a pretrained encoder reads a post with its parent, and predicts the post's act."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification

from mpc_eval import InputError
from reference_models.checkpoints import load_model
from reference_models.corpora.conversation import SPLITS, Corpus, Split, Target
from reference_models.discourse import pretrained
from reference_models.discourse.roles import role
from reference_models.model import Model, Row, corpus_fields
from reference_models.prediction import model_outputs
from reference_models.recipe import MAIN_DECODING
from reference_models.settings import Decoding, Settings, Share

_NO_ACT = -100


class ParserSettings(Settings, frozen=True):
    pretrained: str = "FacebookAI/roberta-base"
    post_tokens: Annotated[int, Meta(ge=2)] = 256
    parent_tokens: Annotated[int, Meta(ge=2)] = 128
    dropout: Share | None = None
    balance: Share = 0.0
    """Each act's loss is weighted by its frequency to the power of minus this."""


class Example(NamedTuple):
    tokens: list[int]
    act: int


class Batch(NamedTuple):
    tokens: Tensor  # (batch, length)
    mask: Tensor
    acts: Tensor  # (batch,)


def labelled_posts(corpus: Corpus, split: Split) -> list[Target]:
    """Every post that has an act and a text, including first posts."""
    return [target for target in corpus.turns(split) if target.turn.act and target.turn.text.strip()]


def parsed_record(target: Target) -> Row:
    """A parser writes no reply, so the post is used as the prediction, and there is no reference."""
    row = corpus_fields(target)
    return row | {"prediction": row["reference"], "reference": None}


def _ends(tokens: list[int], limit: int) -> list[int]:
    """The start and the end of a long text: thanks come first, and questions often last."""
    tail = limit // 3
    return tokens if len(tokens) <= limit else tokens[: limit - tail] + tokens[len(tokens) - tail :]


class ActParser(Model[Example, Batch]):
    settings_type = ParserSettings

    def __init__(
        self, settings: ParserSettings, network: Any, words: pretrained.Words, counts: Mapping[str, int]
    ) -> None:
        super().__init__()
        self.settings, self.network, self.words, self.counts = settings, network, words, dict(counts)
        self.acts = list(counts)
        self.act_weights = [count**-settings.balance for count in counts.values()]

    @classmethod
    def create(cls, settings: ParserSettings, corpus: Corpus) -> Self:
        counts = dict.fromkeys(corpus.acts(), 0)
        if len(counts) < 2:
            raise InputError(f"a parser needs at least two acts in the train split of corpus {corpus.name!r}")
        for target in corpus.turns("train"):
            if target.turn.act:
                counts[target.turn.act] += 1
        network, words = pretrained.fetch(
            AutoModelForSequenceClassification,
            settings.pretrained,
            corpus,
            settings.dropout,
            num_labels=len(counts),
        )
        pretrained.check_positions(network, settings.post_tokens + settings.parent_tokens + 16)
        return cls(settings, network, words, counts)

    @classmethod
    def restore(cls, settings: ParserSettings, assets: Mapping[str, Any]) -> Self:
        return cls(
            settings, *pretrained.rebuild(AutoModelForSequenceClassification, assets), assets["counts"]
        )

    def assets(self) -> dict[str, Any]:
        return pretrained.describe(self.network, self.words) | {"counts": self.counts}

    def targets(self, corpus: Corpus, split: Split) -> list[Target]:
        return labelled_posts(corpus, split)

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Example]:
        words, settings = self.words, self.settings
        numbers: dict[str | None, int] = {act: number for number, act in enumerate(self.acts)}
        roles = words.encode(map(role, targets))
        posts = words.encode(target.turn.text for target in targets)
        parents = words.encode(target.parent.text if target.parent else "" for target in targets)
        return [
            Example(
                [
                    *words.begin,
                    *place,
                    *_ends(post, settings.post_tokens),
                    words.separator,
                    *_ends(parent, settings.parent_tokens),
                    words.separator,
                ],
                numbers.get(target.turn.act, _NO_ACT),
            )
            for target, place, post, parent in zip(targets, roles, posts, parents, strict=True)
        ]

    def length(self, example: Example) -> int:
        return len(example.tokens)

    def collate(self, examples: Sequence[Example]) -> Batch:
        tokens, acts = zip(*examples, strict=True)
        return Batch(*self.words.padded(tokens), torch.tensor(acts))

    def weights(self, examples: Sequence[Example]) -> dict[str, float]:
        return {"act": sum(self.act_weights[example.act] for example in examples if example.act != _NO_ACT)}

    def _logits(self, batch: Batch) -> Tensor:
        logits: Tensor = self.network(batch.tokens, attention_mask=batch.mask).logits
        return logits.float()  # (batch, acts)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self._logits(batch)
        return {
            "act": cross_entropy(logits, batch.acts, logits.new_tensor(self.act_weights), reduction="sum")
        }

    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        return [{"predicted_act": self.acts[number]} for number in self._logits(batch).argmax(1).tolist()]

    def record(self, corpus: Corpus, target: Target) -> Row:
        return parsed_record(target)


def label_corpus(checkpoint: Path, corpus: Corpus, relabel: Collection[Split] = ()) -> int:
    """Give an act to each post with a text and no act, or in a split to relabel, and return their number."""
    parser, system = load_model(checkpoint)
    if not isinstance(parser, ActParser):
        raise InputError(f"{checkpoint}: is a {system.family}, and labelling needs an act-parser")
    targets = []
    for split in SPLITS:
        for target in corpus.turns(split):
            if split in relabel:
                target.turn.act, target.turn.model_labelled = None, False
            if target.turn.text.strip() and not target.turn.act:
                targets.append(target)
    outputs = model_outputs(parser, corpus, targets, system.decodings[MAIN_DECODING])
    for target, output in zip(targets, outputs, strict=True):
        target.turn.act, target.turn.model_labelled = output["predicted_act"], True
    return len(targets)
