"""Labelled addressees: a supervised loss, and a test of whether the prior predicts them above chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reference_models.persona.batches import NOBODY

_ONE_SIDED_1_PERCENT = 2.326  # of the standard normal distribution


class Check(NamedTuple):
    """The prior's accuracy, in percent, on labelled replies with at least two candidate addressees."""

    accuracy: float
    chance: float
    beats_chance: bool


def supervised_loss(prior: Tensor, labels: Tensor) -> Tensor:
    """The summed -log p(label) of probabilities (B, K), over the labels (B,) that are not NOBODY."""
    log_p = prior.clamp(min=torch.finfo(prior.dtype).tiny).log()
    return torch.nn.functional.nll_loss(log_p, labels, ignore_index=NOBODY, reduction="sum")


def hits(prior: Tensor, labels: Tensor) -> list[float]:
    """Whether each label is the prior's top choice. Ties share the credit, so a flat prior is at chance."""
    top = prior == prior.amax(1, keepdim=True)
    right = top.gather(1, labels[:, None])[:, 0].tolist()
    return [hit / tied for hit, tied in zip(right, top.sum(1).tolist(), strict=True)]


def check(found: Sequence[float], choices: Sequence[int], dialogues: Sequence[str]) -> Check:
    """Test the hits against a uniform choice among each reply's candidates, clustered by dialogue."""
    chance = 1 / np.array(choices)
    _, units = np.unique(dialogues, return_inverse=True)
    leads = np.bincount(units, np.array(found) - chance)
    # The variance is taken around zero, not around the mean, so a few lucky dialogues cannot pass the test.
    beats_chance = leads.sum() > _ONE_SIDED_1_PERCENT * np.sqrt(np.square(leads).sum())
    return Check(100 * float(np.mean(found)), 100 * float(chance.mean()), bool(beats_chance))
