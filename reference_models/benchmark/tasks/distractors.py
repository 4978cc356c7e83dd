"""The candidates of the task ``select``.

Replies are grouped into sets of ten, and the distractors of each reply are the other nine of its set. Each member of
a set is therefore the correct answer exactly once. A model that prefers some replies without reading the context,
such as short or common ones, is correct once in ten.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from reference_models.benchmark.context import one_line, positions_in_window, shuffled
from reference_models.benchmark.options import Design
from reference_models.corpora.conversation import Target

CANDIDATES = 10
# The number of sets that are filled at one time. The limit keeps the work linear when many replies are equal.
_OPEN_SETS = 50


class _Set:
    """A set of replies in which none equals another reply, or a turn in the context of another."""

    def __init__(self, design: Design, members: Iterable[Target] = ()) -> None:
        self.design = design
        self.members: list[Target] = []
        self.replies: set[str] = set()
        self.in_window: set[str] = set()
        for member in members:
            turns = member.conversation.turns
            self.members.append(member)
            self.replies.add(_key(member.turn.text))
            self.in_window.update(
                _key(turns[position].text) for position in positions_in_window(member, design)
            )

    @property
    def full(self) -> bool:
        return len(self.members) == CANDIDATES

    def take(self, other: "_Set") -> bool:
        """Add the other's members if they fit."""
        if len(self.members) + len(other.members) > CANDIDATES:
            return False
        if other.replies & self.replies or other.replies & self.in_window or self.replies & other.in_window:
            return False
        self.members += other.members
        self.replies |= other.replies
        self.in_window |= other.in_window
        return True


def _key(text: str) -> str:
    return one_line(text).casefold()


def _pairs(targets: Sequence[Target], design: Design) -> Iterator[_Set]:
    """Pair two replies of one conversation if the earlier is outside the context of the later."""
    waiting = defaultdict[str, deque[_Set]](deque)
    for target in targets:
        single = _Set(design, [target])
        earlier = waiting[target.conversation.id]
        if earlier and earlier[0].take(single):
            yield earlier.popleft()
        else:
            earlier.append(single)
    for singles in waiting.values():
        yield from singles


def candidate_sets(targets: Sequence[Target], design: Design) -> dict[str, list[Target]]:
    """The ten candidates of each target, by its id. Empty if there are too few different replies."""
    pairs = {pair.members[0].id: pair for pair in _pairs(targets, design)}
    dealt: list[_Set] = []
    unfilled: list[_Set] = []
    for key in shuffled(pairs, design.seed, "sets"):
        pair = pairs[key]
        if not any(each.take(pair) for each in unfilled):
            dealt.append(pair)
            unfilled.append(pair)
        unfilled = [each for each in unfilled[-_OPEN_SETS:] if not each.full]
    sets = {member.id: each.members for each in dealt if each.full for member in each.members}
    left_over = [member for each in dealt if not each.full for member in each.members]
    by_id = {target.id: target for target in targets}
    pool = [by_id[key] for key in shuffled(by_id, design.seed, "lenders")] if left_over else []
    for number, target in enumerate(left_over):
        filled = _fill(target, pool, number * CANDIDATES, design)
        if not filled.full:
            return {}
        sets[target.id] = filled.members
    return sets


def _fill(target: Target, pool: Sequence[Target], start: int, design: Design) -> _Set:
    """Find distractors for a reply that is in no full set, so that every seed tests the same replies."""
    filled = _Set(design, [target])
    for offset in range(len(pool)):
        distractor = _Set(design, [pool[(start + offset) % len(pool)]])
        # The context of a distractor is not shown, so it does not matter.
        distractor.in_window.clear()
        if filled.take(distractor) and filled.full:
            break
    return filled
