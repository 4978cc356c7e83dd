"""What every planner shares: its settings, the alpha-weighted loss, and the choice of an act."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Annotated, Any, Literal, TypeVar

import torch
from msgspec import Meta
from torch import Tensor

from mpc_eval import InputError
from mpc_eval.support.errors import unknown
from reference_models.corpora.conversation import Corpus, act_label
from reference_models.model import Model
from reference_models.settings import Count, Decoding, Positive, Settings, Share

Example = TypeVar("Example")
Batch = TypeVar("Batch")

# A short run overrates the rarest acts, and dividing by their true frequency would make them the only plans.
_LEAST_FREQUENCY = 0.01


class PlannerSettings(Settings, frozen=True):
    """The ``[model]`` table of the family ``planner``."""

    pretrained: str = "facebook/bart-base"
    discourse: Literal["full", "source", "none"] = "full"
    """Where acts appear: in the source and the target, in the source only, or nowhere."""
    alpha: Positive = 100.0
    """The weight of a planned label in the loss. A token of the reply has the weight 1."""
    source_tokens: Annotated[int, Meta(ge=16)] = 1024
    target_tokens: Annotated[int, Meta(ge=2)] = 64
    turns: Count = 64
    """The maximum number of turns in one source."""
    dropout: Share | None = None
    """By default, the pretrained model's own rate."""

    # Only for encoder-decoder models.
    hints: bool = False
    """Whether the source ends with the reply's place in its thread, in words. The paper's does not."""

    # Only for causal models.
    addressee: Literal["given", "planned", "hidden"] = "given"
    """Whether the source shows the turn to answer, the model names the addressee, or neither."""
    persona: Literal["none", "name", "tag", "sent", "doc"] = "none"
    persona_tokens: Count = 256
    """The maximum length of the responder's persona, in addition to ``source_tokens``."""
    lora_rank: Annotated[int, Meta(ge=0, le=1024)] = 16
    """With 0, there is no adapter and no training."""
    lora_layers: Count | None = None
    """Adapt only this many layers, counted from the output. By default, all layers."""

    def refuse(self, keys: Sequence[str], kind: str) -> None:
        """Raise an error if one of ``keys``, which need a model of another ``kind``, has been changed."""
        for key in keys:
            if getattr(self, key) != getattr(PlannerSettings(), key):
                raise InputError(
                    f"model.{key} needs {kind}, and {self.pretrained} is not one; "
                    "remove the setting, or change model.pretrained"
                )


class Part(IntEnum):
    """What a target token belongs to. An unknown label counts as text."""

    TEXT = 0
    ACT = 1
    ADDRESSEE = 2


class Planner(Model[Example, Batch]):
    """A language model that first plans the next reply, and then writes it."""

    settings_type = PlannerSettings

    def __init__(self, settings: PlannerSettings, network: Any, acts: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.network, self.acts = settings, network, tuple(acts)
        self.act_counts: Mapping[str, int] | None = None
        """How often each act occurs in the training replies."""
        self.plans_act = settings.discourse == "full"
        self.plans_addressee = settings.addressee == "planned"
        self._labels = [Part.ACT, Part.ADDRESSEE] if self.plans_addressee else [Part.ACT]

    def count_acts(self, corpus: Corpus) -> None:
        self.act_counts = Counter(target.turn.act for target in corpus.targets("train") if target.turn.act)

    def assets(self) -> dict[str, Any]:
        return {"acts": self.acts, "act_counts": self.act_counts}

    @abstractmethod
    def target_size(self, example: Example) -> tuple[int, int]:
        """The number of known labels in the target, and the number of its other tokens."""

    @abstractmethod
    def token_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The cross-entropy and the ``Part`` of each target token, both (tokens,)."""

    def weights(self, examples: Sequence[Example]) -> dict[str, float]:
        """Every part is divided by the sum of the class weights: alpha for a label, 1 for any other token."""
        total = sum(self.settings.alpha * labels + text for labels, text in map(self.target_size, examples))
        return {part.name.lower(): total for part in [*self._labels, Part.TEXT]}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses, parts = self.token_losses(batch)
        sums = {part.name.lower(): self.settings.alpha * losses[parts == part].sum() for part in self._labels}
        return sums | {"text": losses[parts == Part.TEXT].sum()}

    def check_decoding(self, decoding: Decoding) -> None:
        if not self.plans_act and decoding.act != "likeliest":
            raise InputError(
                "this model plans no act, so an act cannot be chosen; train it with model.discourse=full"
            )

    def choose_acts(self, logits: Callable[[], Tensor], gold: Sequence[int], decoding: Decoding) -> list[int]:
        """The index in ``acts`` of each reply's act.

        ``logits`` computes (batch, acts), and is not called for a forced act. In ``gold``, an unknown act
        has the index ``len(acts)``.
        """
        wanted = {act_label(act): act for act in self.acts}.get(label := act_label(decoding.act), label)
        if wanted in self.acts:
            return [self.acts.index(wanted)] * len(gold)
        if wanted not in (ways := ["likeliest", "sample", "gold"]):
            raise unknown("act", decoding.act, [*ways, *self.acts])
        scores = self._balanced(logits(), decoding.act_balance)
        if wanted == "sample":
            return (scores / decoding.temperature).softmax(1).multinomial(1)[:, 0].tolist()
        likeliest: list[int] = scores.argmax(1).tolist()
        if wanted == "likeliest":
            return likeliest
        return [given if given < len(self.acts) else own for given, own in zip(gold, likeliest, strict=True)]

    def _balanced(self, logits: Tensor, balance: float) -> Tensor:
        """Logits (batch, acts) that favour rare acts, which are seldom the likeliest."""
        if not balance:
            return logits
        if self.act_counts is None:
            raise InputError("decoding.act_balance: this checkpoint holds no counts of acts; train it again")
        # An act that no reply has, such as a first post's, must not gain the most of all.
        counts = logits.new_tensor([self.act_counts.get(act, torch.inf) for act in self.acts])
        return logits - balance * counts.clamp(min=_LEAST_FREQUENCY * sum(self.act_counts.values())).log()
