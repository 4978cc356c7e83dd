"""The interface that a model family implements for training and prediction."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from torch import Tensor, nn

from reference_models.corpora.conversation import Corpus, Split, Target
from reference_models.rows import Row as Row
from reference_models.rows import corpus_fields as corpus_fields
from reference_models.settings import Decoding, Settings

Example = TypeVar("Example")
Batch = TypeVar("Batch")


class Model(nn.Module, ABC, Generic[Example, Batch]):
    """An example is one encoded target. A batch is a dict or named tuple of tensors, which may be nested.

    The caller moves batches to the device, and sets autocast, the mode and torch's global seed.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    """Reads the recipe's ``[model]`` table."""

    @classmethod
    @abstractmethod
    def create(cls, settings: Any, corpus: Corpus) -> Self:
        """An untrained model. Its vocabulary comes from the training split alone."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Any, assets: Mapping[str, Any]) -> Self:
        """The same architecture from ``assets()``, with no download or other file; weights come next."""

    @abstractmethod
    def assets(self) -> dict[str, Any]:
        """The vocabulary, and all else that ``restore`` needs, as JSON values."""

    def stores(self, name: str) -> bool:
        """Whether checkpoints hold this entry of the state dict. ``restore`` must provide the others."""
        return True

    def export(self, folder: Path, final: Path) -> None:
        """Write files for other programs to ``folder``. They are then moved to the run's folder, ``final``."""

    def targets(self, corpus: Corpus, split: Split) -> list[Target]:
        return corpus.targets(split)

    @abstractmethod
    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> Sequence[Example]:
        """One example for each target, in order."""

    def length(self, example: Example) -> int:
        """Examples of similar length are batched together."""
        return 0

    @abstractmethod
    def collate(self, examples: Sequence[Example]) -> Batch: ...

    def weights(self, examples: Sequence[Example]) -> dict[str, float]:
        """The divisor of each part of the loss, such as tokens for ``nll`` and examples for ``kl``."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each part of the loss, summed over the batch.

        The loss is the sum of part / weight, with weights taken over the whole update, so that it does
        not depend on how accumulation steps and processes share the examples.
        """
        raise NotImplementedError

    def review(self, corpus: Corpus, targets: Sequence[Target]) -> dict[str, float]:
        """Further values to log for the dev targets, which may be empty. Every process calls it at each validation.

        What the model finds out about itself here goes into ``assets()``, and so is saved with these weights.
        """
        return {}

    def score(self, batch: Batch) -> list[Row] | None:
        """``nll``, ``n_tokens`` and ``n_correct`` of each gold reply, if the model has them."""
        return None

    @abstractmethod
    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        """``prediction`` and any ``predicted_*`` field of each example."""

    def decode_and_score(self, batch: Batch, decoding: Decoding) -> list[Row]:
        """Both results for each example. Override this to read the input only once."""
        replies = self.decode(batch, decoding)
        return merge_rows(replies, self.score(batch))

    def record(self, corpus: Corpus, target: Target) -> Row:
        """The fields of a prediction that come from the corpus."""
        return corpus_fields(target)


def merge_rows(replies: list[Row], scores: list[Row] | None) -> list[Row]:
    return [reply | score for reply, score in zip(replies, scores, strict=True)] if scores else replies
