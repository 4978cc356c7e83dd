"""irc-disentanglement (Kummerfeld et al. 2019): Ubuntu's chat logs, with human-labelled reply links."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from mpc_eval import InputError
from mpc_eval.support.errors import excerpt
from mpc_eval.support.files import open_input
from reference_models.corpora.conversation import SPLITS, Conversation, Corpus, Split, Turn
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.storage import check_conversations

_LINKS, _LOG = ".annotation.txt", ".ascii.txt"
_MESSAGE = re.compile(r"\[\d\d:\d\d\] +(?:<(?P<nick>[^>]*)>|\* (?P<actor>\S+))(?P<text>.*)")
_LINK = re.compile(r"(\d{1,9})\s+(\d{1,9})(?:\s+-)?")


def _lines(path: Path) -> list[str]:
    """Links refer to line numbers, so only a line feed may end a line."""
    with open_input(path) as stream:
        try:
            return [line.decode("utf-8-sig").strip() for line in stream.read().rstrip().split(b"\n")]
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: is not UTF-8; use the file as it was published") from error


def _turn(line: str, place: str) -> Turn:
    """The channel's own notices, such as who joined, are context only."""
    if line.startswith("==="):
        return Turn(line.removeprefix("===").strip(), target=False)
    if not (message := _MESSAGE.match(line)):
        raise InputError(
            f"{place}: expected '[HH:MM] <nick> text' or '=== notice', and found {excerpt(line)}"
        )
    text = message["text"].strip()
    if message["actor"]:
        return Turn(f"/me {text}", message["actor"])
    return Turn(text, message["nick"].strip() or None)


def _parents(path: Path, messages: int, notes: Counter[str]) -> dict[int, int | None]:
    """For each labelled message, the nearest one that it answers. A link to itself means that it answers none."""
    parents: dict[int, int | None] = {}
    for number, line in enumerate(_lines(path), 1):
        if not line:
            continue
        if not (link := _LINK.fullmatch(line)):
            raise InputError(
                f"{path}, line {number}: expected a link such as '1002 1003 -', and found {excerpt(line)}"
            )
        earlier, later = sorted(map(int, link.groups()))
        if later >= messages:
            raise InputError(f"{path}, line {number}: its log has no message {later}, counting from 0")
        parents.setdefault(earlier, None)
        other = parents.setdefault(later, None)
        if earlier < later and earlier != other:
            if other is not None:
                notes["links are ignored because the message has a nearer parent"] += 1
            parents[later] = max(earlier, other or 0)
    return parents


def _threads(parents: dict[int, int | None]) -> list[list[int]]:
    """The messages of each conversation, in order."""
    thread_of: dict[int, list[int]] = {}
    threads: list[list[int]] = []
    for message, parent in sorted(parents.items()):
        if parent is None:
            threads.append([])
        thread_of[message] = threads[-1] if parent is None else thread_of[parent]
        thread_of[message].append(message)
    return threads


def _conversations(path: Path, split: Split, entangled: bool, notes: Counter[str]) -> Iterator[Conversation]:
    name = path.name.removesuffix(_LINKS)
    log = path.with_name(name + _LOG)
    # Every line is read, used or not: an extra line would shift all later links to other messages.
    said = [_turn(line, f"{log}, line {number}") for number, line in enumerate(_lines(log), 1)]
    parents = _parents(path, len(said), notes)
    groups = _threads(parents)
    if entangled and parents:
        groups = [list(range(min(parents), max(parents) + 1))]
    for messages in groups:
        if len(messages) == 1:
            notes["messages have no link to another, and are excluded"] += 1
            continue
        positions = {message: position for position, message in enumerate(messages)}
        turns = [said[message] for message in messages]
        for message, turn in zip(messages, turns, strict=True):
            parent = parents.get(message)
            turn.reply_to = None if parent is None else positions[parent]
        yield Conversation(f"{split}-{name}-{messages[0]}", turns, split, meta={"log": name})


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--entangled", is_flag=True, help="Keep each log whole, with its conversations interleaved.")
def command(folder: Path, entangled: bool) -> Corpus:
    """Ubuntu chat logs with reply links, split into their conversations.

    FOLDER is the release's data folder. It has train, dev or test, each with .ascii.txt and .annotation.txt files.
    """
    placed, notes = [], Counter[str]()
    files = [(split, path) for split in SPLITS for path in sorted((folder / split).glob(f"*{_LINKS}"))]
    if not files:
        raise InputError(
            f"{folder}: has no *{_LINKS} under train, dev or test; pass the folder that contains these"
        )
    for split, path in files:
        placed += [
            (str(path), conversation) for conversation in _conversations(path, split, entangled, notes)
        ]
    report_counts(notes)
    return Corpus("irc-disentanglement", check_conversations(placed))
