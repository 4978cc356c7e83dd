"""Accuracy of predicted labels, over the rows with a gold label. A missing prediction is wrong."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mpc_eval.data.acts import UNKNOWN_ACT
from mpc_eval.metrics.base import Basis, Metric, Statistics
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.result import Confusion, LabelScores, Majority
from mpc_eval.support.arrays import Array, Codes, Floats, Ints, divide
from mpc_eval.support.errors import InputError
from mpc_eval.text.lexicon import fingerprints

MAX_ACTS = 500
ACT_PAIRS = "act pairs"
NO_LABEL = "(none)"


class Label(NamedTuple):
    """A gold field whose prediction is in the field ``predicted_<field>``."""

    field: str
    closed_set: bool = False
    """Whether all rows share one small set of labels, which allows macro-F1 and a confusion matrix. A result has
    one confusion matrix, so only one label can be a closed set."""
    rare: bool = False
    """See ``Metric.rare``."""


LABELS = (
    Label("act", closed_set=True),
    Label("addressee"),
    Label("speaker"),
    Label("attribution", rare=True),
)
_CLOSED_SETS = {label.field for label in LABELS if label.closed_set}


@per_block
def label_codes(block: Block, profile: Profile, field: str) -> Ints | None:
    """[gold and predicted, row], with -1 for no label."""
    sides = [block.records.labels(name) for name in (field, f"predicted_{field}")]
    if sides == [None, None]:
        return None
    codes: Codes[str] = block.shared.acts if field in _CLOSED_SETS else Codes()
    labels = [label for side in sides for label in side or [None] * block.size]
    if field == "act" and not profile.unknown_is_an_act:
        labels = [None if label == UNKNOWN_ACT else label for label in labels]
    encoded = codes.encode(labels).reshape(2, block.size)
    if field in _CLOSED_SETS and len(codes) > MAX_ACTS:
        raise InputError(
            f"{block.records.place(int((encoded >= MAX_ACTS).any(axis=0).argmax()))}, field {field!r}: more than "
            f"{MAX_ACTS} different {field}s; if these are not labels, pass --field {field}= --field predicted_{field}="
        )
    return encoded


def _gold(profile: Profile, field: str, block: Block) -> Array | None:
    codes, gold = label_codes(block, profile, field), block.records.labels(field)
    return None if codes is None or gold is None else fingerprints(gold) * (codes[0] >= 0)


def _labelled(codes: Ints, *columns: Ints | Floats) -> Statistics:
    return replace(Statistics.of(codes[0] >= 0, *columns), answered=bool((codes[1] >= 0).any()))


def _accuracy(profile: Profile, field: str, block: Block) -> Statistics | None:
    codes = label_codes(block, profile, field)
    return None if codes is None else _labelled(codes, (codes[0] == codes[1]) * np.int8(100))


def _per_label(profile: Profile, field: str, block: Block) -> Statistics | None:
    """Columns: whether the row is right; then for each label, its hits and its gold plus predicted uses."""
    codes = label_codes(block, profile, field)
    if codes is None:
        return None
    columns = [(codes[0] == codes[1]).view(np.int8)]
    for label in range(len(block.shared.acts)):
        gold, predicted = (codes == label).view(np.int8)
        columns += [gold & predicted, gold + predicted]
    return _labelled(codes, *columns)


def _macro_f1(totals: Floats) -> Floats:
    hits, uses = totals[2::2], totals[3::2]
    return 100 * divide(divide(2 * hits, uses).sum(axis=0), (uses > 0).sum(axis=0), np.nan)


def _pairs(profile: Profile, field: str, block: Block) -> Statistics | None:
    """The gold and the predicted label of each row, for the confusion matrix."""
    codes = label_codes(block, profile, field)
    return None if codes is None else _labelled(codes, *codes.astype(np.int16))


def confusion(pairs: Statistics, acts: Codes[str]) -> Confusion:
    names = [*acts.values(), NO_LABEL]
    gold, predicted = pairs.values[:, pairs.counted].astype(np.int64) % len(names)
    counts = np.bincount(gold * len(names) + predicted, minlength=len(names) ** 2).reshape(len(names), -1)
    used = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1)).tolist()
    used.sort(key=lambda index: (index == len(acts), names[index]))
    labels, counts = [names[index] for index in used], counts[np.ix_(used, used)]
    hits, rows, guesses = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    scores = 100 * np.stack([divide(hits, guesses), divide(hits, rows), divide(2 * hits, rows + guesses)])
    per_label = {
        label: LabelScores(*scores[:, index].tolist(), rows=int(rows[index]))  # type: ignore[misc]
        for index, label in enumerate(labels)
        if used[index] < len(acts)
    }
    top, total = int(rows.max()), int(rows.sum())
    macro_f1 = 200 * top / (top + total) / int(np.count_nonzero(rows))
    majority = Majority(labels[rows.argmax()], 100 * top / total, macro_f1)
    return Confusion(labels, counts.tolist(), per_label, majority)


def metrics(profile: Profile) -> Iterator[Metric]:
    for label in LABELS:
        field = label.field
        metric = partial(
            Metric,
            needs=f"{field} and predicted_{field}",
            basis=Basis(f"gold {field}s", partial(_gold, profile, field)),
            default=True,
            rare=label.rare,
            reads_reply=False,
            sparse=True,
        )
        if label.closed_set:
            metric = partial(metric, groups=(field,), extras={ACT_PAIRS: partial(_pairs, profile, field)})
        yield metric(
            f"{field}_accuracy",
            f"{field.title()} acc.",
            f"Share of the rows with a gold {field} whose predicted {field} equals it.",
            statistics=partial(_accuracy, profile, field),
        )
        if label.closed_set:
            yield metric(
                f"{field}_macro_f1",
                f"{field.title()} macro-F1",
                f"Mean F1 over the {field}s that are gold or predicted.",
                statistics=partial(_per_label, profile, field),
                formula=Formula(_macro_f1),
                pooled=True,
            )
