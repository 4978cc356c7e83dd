"""How the members of a group share the turns of a conversation. An empty turn is a silence, and does not count."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import log, nan

from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.group.members import Members, member_key
from mpc_eval.metrics.group.transcripts import transcripts_of
from mpc_eval.result import Speaker

TOLERATED_FALL = 5
"""In points. A conversation that merely ends in the middle of a round loses a few."""

_SILENCES = "conversations with silent members or empty turns"
_TURNS_OF, _CONVERSATIONS_OF = "turns of the speaker ", "conversations of the speaker "
_MOST_SPEAKERS = 100


def evenness(turn_counts: Collection[int], members: int) -> float:
    """The entropy of the speakers' shares of the turns, over the log of the number of members. A monologue gets 0.

    This is the normalised speaker entropy of MPCEval (arXiv 2603.04969), extended to members who never speak.
    """
    if len(turn_counts) < 2:
        return 0.0
    total = sum(turn_counts)
    entropy = -sum(count / total * log(count / total) for count in turn_counts)
    return min(1.0, entropy / log(members))


def participation(block: Block) -> Statistics | None:
    """The turns of the context count too. A conversation without named members has no score."""
    scores = []
    for _, conversation, members in transcripts_of(block):
        keys = [member_key(turn.speaker) if turn.text.strip() else None for turn in conversation.turns]
        counts = Counter(filter(None, keys))
        passes = any(turn.speaker for turn, key in zip(conversation.turns, keys, strict=True) if not key)
        block.tallies[_SILENCES] += len(counts) < len(members) or passes
        scores.append(100 * evenness(counts.values(), len(members)) if members else nan)
    return Statistics.of_conversations(block, scores)


def participation_signature(tallies: Counter[str]) -> Mapping[str, str]:
    """Where nobody is silent, the roster makes no difference, and the signature need not mention it."""
    return {"participation": "roster"} if tallies[_SILENCES] else {}


def active_speakers(block: Block) -> Statistics | None:
    """The number of members who have a scored turn."""
    scores = []
    for conversation in block.conversations:
        turns = Counter(turn.speaker for turn in conversation.turns if turn.target and turn.text.strip())
        turns.pop(None, None)
        for name, count in turns.items():
            block.tallies[f"{_TURNS_OF}{name}"] += count
            block.tallies[f"{_CONVERSATIONS_OF}{name}"] += 1
        scores.append(len(Members(turns)) if turns or conversation.roster else nan)
    return Statistics.of_conversations(block, scores)


def speakers(tallies: Counter[str]) -> dict[str, Speaker] | None:
    """What ``active_speakers`` counted for each name, or None if it counted nothing or too many names."""
    names = [key.removeprefix(_TURNS_OF) for key in tallies if key.startswith(_TURNS_OF)]
    if not 0 < len(names) <= _MOST_SPEAKERS:
        return None
    return {name: Speaker(tallies[_TURNS_OF + name], tallies[_CONVERSATIONS_OF + name]) for name in names}
