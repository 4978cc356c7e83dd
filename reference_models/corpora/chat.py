"""A team's own history as a corpus: any whole conversations that ``mpc-eval score`` reads."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from mpc_eval.choices import DATE_ORDERS
from mpc_eval.data.history import read_conversations
from mpc_eval.data.sessions import pieces
from mpc_eval.support.commands import assignments
from mpc_eval.support.errors import printable
from reference_models.corpora.conversation import SPLIT_NAMES, Conversation, Corpus, Split, stable_fraction
from reference_models.corpora.options import EXISTING_FILE
from reference_models.corpora.pseudonyms import pseudonymise
from reference_models.corpora.splits import assign_splits

_SHARES: dict[Split, float] = {"test": 0.15, "dev": 0.1}
_FEWEST_PIECES = 20
_SHORTEST_PIECE = 20


def _examples(conversation: Conversation) -> int:
    return sum(turn.target and bool(turn.text.strip()) for turn in conversation.turns[1:])


def _divided(conversations: list[Conversation]) -> Iterator[Conversation]:
    """Divide each conversation that is too large a part of the history to go into one split whole."""
    total = sum(len(each.turns) for each in conversations if _examples(each))
    longest = max(total // _FEWEST_PIECES, min(_SHORTEST_PIECE, total // 3), 2)
    for conversation in conversations:
        size = len(conversation.turns)
        count = min(-(-size // longest), size // 2)
        if count < 2 or conversation.dialogue_id:
            yield conversation
            continue
        starts = [size * number // count for number in range(count)]
        for number, (_, turns) in enumerate(pieces(conversation.turns, starts), 1):
            yield replace(conversation, id=f"{conversation.id}.{number}", turns=turns)


def _split_by_time(conversations: list[Conversation]) -> None:
    """The latest conversations are the test split, and those before them are dev.

    Without times, the order is that of a hash. Test is filled first, and never takes more than half of the units.
    """
    timed = all(each.turns[0].time is not None for each in conversations)
    examples: Counter[str] = Counter()
    starts: dict[str, float] = {}
    for conversation in conversations:
        examples[conversation.unit] += _examples(conversation)
        starts.setdefault(
            conversation.unit, (timed and conversation.turns[0].time) or stable_fraction(conversation.unit)
        )
    waiting = sorted(starts, key=starts.__getitem__)
    usable = sum(count > 0 for count in examples.values())
    splits: dict[str, Split] = {}
    for (split, share), reserved in zip(_SHARES.items(), (2, 1), strict=True):
        missing, is_empty = share * examples.total(), True
        while missing > 0 and (usable > reserved or (is_empty and split == "test")):
            unit = waiting.pop()
            splits[unit] = split
            if examples[unit]:
                missing, usable, is_empty = missing - examples[unit], usable - 1, False
    for conversation in conversations:
        conversation.split = splits.get(conversation.unit, "train")


def _split(conversations: list[Conversation], listing: Path | None) -> list[Conversation]:
    for conversation in conversations:
        conversation.split = SPLIT_NAMES.get(conversation.meta.get("split", "").lower())
        conversation.meta = {name: value for name, value in conversation.meta.items() if name != "split"}
    if listing or any(conversation.split for conversation in conversations):
        return assign_splits(conversations, listing)
    conversations = list(_divided(conversations))
    _split_by_time(conversations)
    return conversations


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--pseudonyms",
    "--pseudonymise",
    "--pseudonymize",
    "pseudonyms",
    is_flag=True,
    help="Replace people's names and ids, also in the text.",
)
@click.option(
    "--agent",
    "agents",
    metavar="NAME",
    multiple=True,
    help="Only this speaker's turns are examples. Repeat for several.",
)
@click.option(
    "--session-gap", metavar="TIME", help="The silence that ends a conversation, such as 30m. Default: 1h."
)
@click.option(
    "--date-order",
    type=click.Choice(DATE_ORDERS),
    help="The order of day, month and year, if it is ambiguous.",
)
@click.option(
    "--field",
    "fields",
    metavar="FIELD=NAME",
    multiple=True,
    callback=assignments,
    help="The column that holds a field.",
)
@click.option(
    "--encoding", metavar="NAME", default="utf-8", help="The encoding of the input, if it is not UTF-8."
)
@click.option(
    "--splits",
    type=EXISTING_FILE,
    help='JSON such as {"train": [ids], "dev": [ids], "test": [ids]}. Default: 75/10/15, with the latest as test.',
)
def command(
    paths: tuple[Path, ...],
    pseudonyms: bool,
    agents: tuple[str, ...],
    session_gap: str | None,
    date_order: str | None,
    fields: dict[str, str],
    encoding: str,
    splits: Path | None,
) -> Corpus:
    """A chat export or an agent log.

    PATH is an export of Slack, Discord, Telegram or WhatsApp, a log of AutoGen or LangGraph, or any other whole
    conversations that `mpc-eval score` reads.
    """
    history = read_conversations(
        paths,
        agents=agents,
        session_gap=session_gap,
        date_order=date_order,
        fields=fields,
        encoding=encoding,
    )
    for note in history.notes:
        click.echo(printable(note), err=True)
    conversations = _split(history.conversations, splits)
    return Corpus("chat", pseudonymise(conversations, history.aliases) if pseudonyms else conversations)
