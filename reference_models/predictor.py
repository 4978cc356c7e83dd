"""The interface that the prediction writer needs from a checkpoint, a pretrained model or a rule."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from reference_models.corpora.conversation import Corpus, Split, Target
from reference_models.rows import Row as Row
from reference_models.settings import Decoding

Example = TypeVar("Example")


class Predictor(Protocol[Example]):
    """Turns targets into examples of its own, and batches of those into the fields of a prediction file.

    The writer calls nothing but ``identity`` for a file that is finished, so load weights on first use.
    """

    def identity(self) -> str:
        """Changes whenever the predictions would, given the same corpus, split and decoding."""

    def targets(self, corpus: Corpus, split: Split) -> list[Target]:
        """The turns to predict."""

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> Sequence[Example]:
        """One example for each target, in order."""

    def length(self, example: Example) -> int:
        """Examples of similar length are batched together."""

    def predict(self, examples: Sequence[Example], decoding: Decoding) -> list[Row]:
        """The model's fields for each example of a batch, such as ``prediction`` and ``nll``."""

    def record(self, corpus: Corpus, target: Target) -> Row:
        """The fields of a prediction that come from the corpus."""
