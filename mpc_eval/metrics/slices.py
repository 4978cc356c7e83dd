"""The fields for ``--by``: any field of the file, or one that is derived from the record."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from mpc_eval.data import values
from mpc_eval.data.acts import UNKNOWN_ACT
from mpc_eval.data.row import answered_turns
from mpc_eval.data.turn_rows import LastTurns
from mpc_eval.metrics.block import Block
from mpc_eval.text.tokenisers import STANDARD

Column = Sequence[str | None]


def _binned(counts: Sequence[int | None], tops: Sequence[int]) -> Column:
    """``tops`` holds the last count of each bin but the open one."""
    lows = [0, *(top + 1 for top in tops)]
    names = [f"{low}-{top}" if low < top else str(top) for low, top in zip(lows[:-1], tops, strict=True)]
    names.append(f"{lows[-1]}+")
    return [None if count is None else names[bisect_left(tops, count)] for count in counts]


def _party_size(block: Block) -> Column:
    sizes, last_turns = [], LastTurns()
    rows = zip(
        block.records.contexts,
        block.records.names("speaker"),
        block.records.names("addressee"),
        strict=True,
    )
    for context, speaker, addressee in rows:
        spoke = last_turns.of(context or ())
        others = {name for name in map(values.person, (speaker, addressee)) if name and name not in spoke}
        sizes.append(str(len(spoke) + len(others)) if spoke else None)
    return sizes


def _context_length(block: Block) -> Column:
    return _binned(
        [None if turns is None else len(turns) for turns in block.records.contexts], (0, 1, 2, 4, 8, 16)
    )


def _reference_length(block: Block) -> Column:
    lengths = block.references(STANDARD).lengths.tolist()
    firsts = zip(block.pairs.offsets.tolist(), block.has_reference.tolist(), strict=False)
    return _binned([lengths[first] if has else None for first, has in firsts], (5, 10, 20, 40, 80))


def _reply_distance(block: Block) -> Column:
    rows = zip(block.records.contexts, answered_turns(block.records), strict=True)
    distances = [None if index is None else len(context or ()) - index for context, index in rows]
    return _binned(distances, (0, 1, 2, 3, 7))


def _act(field: str, block: Block) -> Column:
    return [None if act == UNKNOWN_ACT else act for act in block.records.labels(field) or [None] * block.size]


def _act_correct(block: Block) -> Column:
    verdicts: list[str | None] = []
    for gold, predicted in zip(_act("act", block), _act("predicted_act", block), strict=True):
        if gold is None:
            verdicts.append(None)
        else:
            verdicts.append("right" if gold == predicted else "wrong")
    return verdicts


def _pair(block: Block) -> Column:
    pairs = zip(block.records.names("speaker"), block.records.names("addressee"), strict=True)
    return [f"{speaker} -> {addressee}" if speaker and addressee else None for speaker, addressee in pairs]


DERIVED: dict[str, Callable[[Block], Column]] = {
    "party_size": _party_size,
    "context_length": _context_length,
    "reference_length": _reference_length,
    "reply_distance": _reply_distance,
    "act_correct": _act_correct,
    "pair": _pair,
}


def slice_values(block: Block, field: str) -> Column:
    """The value of each row. A row's own field takes precedence over the derived field of the same name."""
    if field in ("act", "predicted_act"):
        return _act(field, block)
    own = block.records.metadata(field) or [None] * block.size
    if field in DERIVED and None in own:
        return [given or derived for given, derived in zip(own, DERIVED[field](block), strict=True)]
    return own
