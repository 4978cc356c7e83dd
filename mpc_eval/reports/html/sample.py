"""Chooses the conversations of a report that cannot contain all of them, so that every link still opens some."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from mpc_eval.reports.html.conversations import Conversations, Groups
from mpc_eval.reports.html.findings import Finding
from mpc_eval.support.arrays import Floats, Ints

_MAX_CONVERSATIONS = 10_000
_MAX_REPLIES = 50_000
_MOST_COUNTED_REPLIES = 1_500
"""A longer conversation counts as this many, so that a few very long ones do not exclude all others."""
_PER_FINDING = 20
_EXTREMES = 500
FEWEST_CONVERSATIONS = 20
"""A conversation is shortened only if it needs more than its share of the page among this many."""


@dataclass(frozen=True)
class Sample:
    chosen: Ints
    """The most important come first, because the page may have room for only some of them."""
    shuffled: Ints

    def random_among(self, count: int) -> int:
        """How many of the first ``count`` are a plain random sample."""
        kept = np.isin(self.shuffled[:count], self.chosen[:count])
        return count if kept.all() else int(kept.argmin())


def draw(
    conversations: Conversations, found: Sequence[Finding], charted: Mapping[str, list[str]], seed: int
) -> Sample:
    """Choose the conversations, the most important first.

    Those with the most flags come first, then one for each significant slice, matrix cell and charted slice. After
    that, random conversations alternate with extreme ones.
    """
    shuffled = np.random.default_rng(seed).permutation(conversations.count)
    rank = np.argsort(shuffled)
    codes = {
        field: {value: code for code, value in enumerate(values)}
        for field, values in conversations.values.items()
    }
    behind = [_behind(conversations, each, codes[each.field][each.value], rank) for each in found]
    covering = [own[:1] for own in behind]
    for groups in conversations.cells.values():
        covering.append(shuffled[_lowest_ranks(groups, rank, np.flatnonzero(groups.sizes()))].tolist())
    for field, values in charted.items():
        groups, wanted = conversations.slices[field], np.array([codes[field][value] for value in values])
        covering.append(shuffled[_lowest_ranks(groups, rank, wanted[groups.sizes()[wanted] > 0])].tolist())
    extremes = [_widest(scores, shuffled) for scores in conversations.scores.values()]
    worst = np.argsort(-conversations.faults, kind="stable")[
        : np.count_nonzero(conversations.faults)
    ].tolist()
    covering.insert(0, worst[:FEWEST_CONVERSATIONS])
    telling = _in_turn([worst[:_EXTREMES], list(_in_turn(extremes))[:_EXTREMES], _in_turn(behind)])
    order = dict.fromkeys(chain(*covering, _in_turn([telling, shuffled[:_MAX_CONVERSATIONS].tolist()])))
    chosen = np.array(list(order)[:_MAX_CONVERSATIONS])
    replies = np.bincount(np.concatenate(conversations.of_rows))[chosen]
    replies = np.minimum(replies, _MOST_COUNTED_REPLIES)
    return Sample(chosen[np.cumsum(replies) <= _MAX_REPLIES], shuffled)


def _in_turn(lists: Iterable[Iterable[int]]) -> Iterator[int]:
    return (each for together in zip_longest(*lists) for each in together if each is not None)


def _lowest_ranks(groups: Groups, rank: Ints, wanted: Ints) -> Ints:
    """Each wanted group's first member in the shuffled order, so that one conversation serves many groups."""
    lowest = np.full(groups.count, len(rank))
    np.minimum.at(lowest, groups.codes, rank[groups.conversations])
    return np.sort(lowest[wanted])


def _behind(conversations: Conversations, finding: Finding, code: int, rank: Ints) -> list[int]:
    """The conversations of a significant slice with the largest differences in its direction."""
    groups, tested = conversations.slices[finding.field], finding.comparisons[0]
    members = groups.conversations[groups.codes == code]
    members = members[np.argsort(rank[members])]
    if tested.metric not in conversations.scores or finding.system not in conversations.systems:
        return list(members[:_PER_FINDING].tolist())
    scores = conversations.scores[tested.metric]
    lead = scores[conversations.systems.index(finding.system), members] - scores[0, members]
    leaning = np.nan_to_num(lead * np.sign(tested.difference or 0))
    return list(members[np.argsort(-leaning, kind="stable")[:_PER_FINDING]].tolist())


def _widest(scores: Floats, shuffled: Ints) -> list[int]:
    """The conversations in which the systems differ most. A random sample would miss them."""
    spread = np.nan_to_num(np.fmax.reduce(scores) - np.fmin.reduce(scores))[shuffled]
    cut = np.partition(spread, -min(_EXTREMES, len(spread)))[-min(_EXTREMES, len(spread))]
    wide = np.flatnonzero((spread >= cut) & (spread > 0))
    return list(shuffled[wide[np.argsort(-spread[wide], kind="stable")[:_EXTREMES]]].tolist())
