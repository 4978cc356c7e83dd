"""The group metrics, and how the flags of their rules become statistics."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf

from mpc_eval.metrics.base import TURN, Guard, Metric, Statistics, related_turn
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.metrics.group import participation
from mpc_eval.metrics.group.agreement import find_agreement
from mpc_eval.metrics.group.echo import find_echoes
from mpc_eval.metrics.group.impersonation import find_impersonation
from mpc_eval.metrics.group.single_replies import impersonation_in_replies
from mpc_eval.metrics.group.transcripts import NO_TURN, Flags, Transcripts, transcripts_of
from mpc_eval.metrics.group.unanswered import find_unanswered
from mpc_eval.metrics.profiles import Profile

Rule = Callable[[Transcripts], Flags]


@per_block
def _flags(block: Block, rule: Rule) -> Flags | None:
    """The rule's findings for the rows of the block, which are the scored turns."""
    if not block.conversations:
        return None
    transcripts = transcripts_of(block)
    cases, flagged, related = rule(transcripts)
    rows = transcripts.targets
    return Flags(cases[rows], flagged[rows], None if related is None else related[rows])


def _counts(rule: Rule, block: Block) -> Statistics | None:
    """Every row counts, also one without a case, so that two systems are compared on the same conversations."""
    flags = _flags(block, rule)
    return None if flags is None else Statistics.of(block.everywhere, flags.flagged, flags.cases)


def _related(rule: Rule, block: Block) -> Statistics | None:
    flags = _flags(block, rule)
    if flags is None or flags.related is None:
        return None
    return Statistics.of(flags.related != NO_TURN, flags.related)


def _positions(block: Block) -> Statistics | None:
    if not block.conversations:
        return None
    transcripts = transcripts_of(block)
    return Statistics.of(block.everywhere, transcripts.positions[transcripts.targets])


def _impersonation(block: Block) -> Statistics | None:
    return _counts(find_impersonation, block) if block.conversations else impersonation_in_replies(block)


def _share(nothing_to_count: str) -> Formula:
    return Formula(percentage, explain=lambda _: nothing_to_count)


def metrics(profile: Profile) -> Iterator[Metric]:
    group = partial(Metric, needs="whole conversations", default=True, rare=True, groups=("group",))
    flagging = partial(group, flags=True, counts_silence=True, direction=-1)
    position = {TURN: _positions}
    yield flagging(
        "impersonation",
        "Impersonation",
        "Share of turns that write another participant's line.",
        needs="turns or a context with speakers",
        statistics=_impersonation,
        formula=_share("no turn has a speaker and text"),
        details=position,
    )
    yield flagging(
        "echo",
        "Echo",
        "Share of turns that mostly repeat one earlier turn, by any speaker.",
        statistics=partial(_counts, find_echoes),
        formula=_share("no turn has text"),
        details=position | {related_turn("echo"): partial(_related, find_echoes)},
    )
    yield flagging(
        "unanswered",
        "Unanswered",
        "Share of questions to a named participant after which that participant stays silent for a round.",
        statistics=partial(_counts, find_unanswered),
        formula=_share("no question to a named participant"),
        details=position | {related_turn("unanswered"): partial(_related, find_unanswered)},
    )
    yield flagging(
        "agreement_rate",
        "Agreement",
        "Share of turns that open by agreeing or praising. English only.",
        statistics=partial(_counts, find_agreement),
        formula=_share("the conversations are not in English"),
        details=position,
        direction=1,
        neutral=True,
        gated=False,
    )
    of_members = partial(
        group, needs="turns with speakers", level="conversation", pooled=True, reads_reply=False, sparse=True
    )
    yield of_members(
        "participation",
        "Participation",
        "How evenly all members of a conversation, including the silent ones, share its turns.",
        statistics=participation.participation,
        formula=Formula(evidence=None),
        signature=participation.participation_signature,
        tolerance=lambda _old, _new: participation.TOLERATED_FALL,
        neutral=True,
    )
    yield of_members(
        "active_speakers",
        "Speakers",
        "Mean number of members who speak in a conversation.",
        statistics=participation.active_speakers,
        formula=Formula(highest=inf, evidence=None),
        groups=(),
        guard=Guard("silent members", "silence"),
        neutral=True,
    )
