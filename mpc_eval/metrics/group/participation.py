"""How the members of a group share the turns of a conversation. An empty turn is a silence, and does not count."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import log, nan

from mpc_eval.data.conversation import Conversation
from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.group.members import Members, member_key

_SILENCES = "conversations with silent members or empty turns"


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
    for conversation in block.conversations:
        members = len(Members(conversation.roster))
        named = [turn for turn in conversation.turns if member_key(turn.speaker)]
        counts = Counter(member_key(turn.speaker) for turn in named if turn.text.strip())
        block.tallies[_SILENCES] += len(counts) < members or counts.total() < len(named)
        scores.append(100 * evenness(counts.values(), members) if members else nan)
    return Statistics.of_conversations(block, scores)


def participation_signature(tallies: Counter[str]) -> Mapping[str, str]:
    """Where nobody is silent, the roster makes no difference, and the signature need not mention it."""
    return {"participation": "roster"} if tallies[_SILENCES] else {}


def active_speakers(block: Block) -> Statistics | None:
    """The number of members who have a scored turn."""
    return Statistics.of_conversations(block, list(map(_active_speakers, block.conversations)))


def _active_speakers(conversation: Conversation) -> float:
    speakers = {turn.speaker for turn in conversation.turns if turn.target and turn.text.strip()}
    return len(Members(speakers)) if conversation.roster else nan
