"""HLA-Chat++ (Ju, Feng, Lv, Wang and Zhang, COLING 2022) in its released line format."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import click
from msgspec import Struct

from mpc_eval import InputError
from mpc_eval.support.files import open_input, uncompressed
from mpc_eval.support.names import plain_name
from reference_models.corpora import statistics
from reference_models.corpora.conversation import SPLIT_NAMES, Conversation, Corpus, Split, Turn
from reference_models.corpora.dropped import Dropped
from reference_models.corpora.held_out import hold_out_characters
from reference_models.corpora.options import EXISTING, EXISTING_FILE, hold_out_option
from reference_models.corpora.splits import overlap_groups
from reference_models.corpora.storage import decode_json, placed_lines
from reference_models.corpora.transcripts import split_label, tidy, without_asides
from reference_models.corpora.tropes import normal, read_explanations

TURN_SEPARATOR, PERSONA_SEPARATOR, TAG_SEPARATOR = "[u_sep]", "[p_sep]", "[resp_sep]"
UNNAMED = "(responder)"
# Two lines overlap if they share this much running text. "Hey." and "Hey." alone would join whole shows.
_OVERLAP_CHARACTERS = 50
_NAME_WORDS = 6
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Columns = tuple[list[str], str, list[str], list[str]]


class _Record(Struct):
    """The same four columns as JSON, with " ; " for all three separators."""

    context: str
    response: str
    personas: str
    responder_persona: str


def _columns(place: str, line: bytes, is_json: bool) -> Columns:
    if is_json:
        record = decode_json(line, _Record, place)
        texts = [record.context, record.personas, record.responder_persona]
        turns, entries, tags = (text.split(" ; ") for text in texts)
        return turns, record.response, entries, tags
    try:
        cells = line.decode("utf-8-sig").split("\t")
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: not UTF-8; save the file as UTF-8") from error
    # The release quotes no cell, and a reply may be a quotation. These two signs show that a spreadsheet saved it.
    quoted = [cell.startswith('"') and bool(_QUOTED.fullmatch(cell)) for cell in cells]
    cells = [
        cell[1:-1].replace('""', '"') if is_quoted and (all(quoted) or '""' in cell) else cell
        for cell, is_quoted in zip(cells, quoted, strict=True)
    ]
    # An editor that trims line ends also removes an empty fourth column.
    if len(cells) < 3:
        raise InputError(
            f"{place}: has {len(cells)} of the 4 tab-separated columns "
            "(context, response, personas, responder's tags); repair or delete the line"
        )
    context, response, personas, own, *_ = [*cells, ""]
    if TURN_SEPARATOR in response + personas + own or PERSONA_SEPARATOR in context + response + own:
        raise InputError(f"{place}: expected the columns in the order context, response, personas, tags")
    return (
        context.split(TURN_SEPARATOR),
        response,
        personas.split(PERSONA_SEPARATOR),
        own.split(TAG_SEPARATOR),
    )


@lru_cache(maxsize=2**12)
def _context_turn(text: str) -> Turn:
    speaker, words = split_label(tidy(text))
    return Turn(words, speaker, target=False)


def _same_tags(first: list[str], second: list[str]) -> bool:
    return set(map(normal, first)) == set(map(normal, second))


def _persona_entry(entry: str, own_tags: list[str]) -> tuple[str, list[str]]:
    """Name and tags from ``NAME Tag Tag NAME: a line``, where the tags or the lines may be missing."""
    head, colon, _ = entry.partition(":")
    words = [sys.intern(word) for word in without_asides(tidy(head)).split()]
    if colon:
        for size in range(min(_NAME_WORDS, len(words) // 2), 0, -1):
            if " ".join(words[:size]).casefold() == " ".join(words[-size:]).casefold():
                return " ".join(words[-size:]), words[size:-size]
        return " ".join(words), []
    if own_tags and _same_tags(words[-len(own_tags) :], own_tags):
        size = len(words) - len(own_tags)
    else:
        size = next((place for place, word in enumerate(words) if place and not word.isupper()), len(words))
    return " ".join(words[:size]), words[size:]


def _conversation(name: str, split: Split, columns: Columns) -> Conversation:
    context, response, entries, listed = columns
    own_tags = [sys.intern(tag.strip()) for tag in listed if tag.strip()]
    cast = [_persona_entry(entry, own_tags) for entry in entries]
    matching = (speaker for speaker, tags in cast if speaker and tags and _same_tags(tags, own_tags))
    # In the sample, the first entry is the responder's in every line that has tags.
    responder = next(matching, None) or (None if cast[0][1] else cast[0][0])
    personas = {speaker: list(dict.fromkeys(tags)) for speaker, tags in cast if speaker and tags}
    if own_tags:
        responder = responder or UNNAMED
        personas[responder] = list(dict.fromkeys(own_tags))
    turns = [_context_turn(text) for text in context if text.strip()]
    return Conversation(name, [*turns, Turn(tidy(response), responder or None)], split, personas)


def _overlap_keys(texts: Sequence[str]) -> Iterator[int]:
    if len(texts) > 2:
        yield hash(tuple(texts[:-1]))
    yield hash(tuple(texts))  # the next line's context, at the start of a scene
    for start in range(len(texts) - 1):
        length = len(texts[start])
        for end in range(start + 1, min(len(texts), start + _OVERLAP_CHARACTERS)):
            length += len(texts[end])
            if length >= _OVERLAP_CHARACTERS:
                yield hash(tuple(texts[start : end + 1]))
                break


def group_dialogues(conversations: Sequence[Conversation]) -> None:
    """Give all lines that overlap, directly or through other lines, the id of the first of them."""
    keys = [_overlap_keys([turn.text for turn in conversation.turns]) for conversation in conversations]
    for conversation, first in zip(conversations, overlap_groups(keys), strict=True):
        conversation.dialogue_id = conversations[first].id


def read_hla(files: Iterable[tuple[Split, Path]], tropes: Path | None, dropped: Dropped) -> Corpus:
    splits: dict[Split, list[Conversation]] = {}
    for split, path in files:
        lines = splits.setdefault(split, [])
        is_json = uncompressed(path).suffix.lower() == ".jsonl"
        with open_input(path) as stream:
            for place, line in placed_lines(chain.from_iterable(map(bytes.splitlines, stream)), path):
                columns = _columns(place, line, is_json)
                conversation = _conversation(f"{split}-{len(lines) + 1}", split, columns)
                if plain_name(columns[1]) == "response" and plain_name("".join(columns[0])) == "context":
                    dropped.add("header rows", place)
                elif len(conversation.turns) < 2 or not conversation.turns[-1].text:
                    dropped.add("lines with an empty context or response", place)
                else:
                    lines.append(conversation)
    for lines in splits.values():
        group_dialogues(lines)
    conversations = [conversation for lines in splits.values() for conversation in lines]
    tags = {tag for conversation in conversations for own in conversation.personas.values() for tag in own}
    return Corpus("hla-chat++", conversations, read_explanations(tropes, tags) if tropes else {})


def _named_split(path: Path) -> Split | None:
    found = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", path.name.lower()) if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None


def _files(paths: Iterable[Path], dropped: Dropped) -> Iterator[tuple[Split, Path]]:
    for path in paths:
        for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
            if split := _named_split(file):
                yield split, file
            elif path.is_dir():
                dropped.add("files whose names do not contain a split", str(file))
            else:
                raise InputError(
                    f"{file}: its name does not contain a split; pass it with --train, --dev or --test"
                )


@click.command()
@click.argument("paths", nargs=-1, type=EXISTING)
@click.option(
    "--train", multiple=True, type=EXISTING_FILE, help="A file of the training split, whatever its name."
)
@click.option("--dev", multiple=True, type=EXISTING_FILE, help="A file of the dev split, whatever its name.")
@click.option(
    "--test", multiple=True, type=EXISTING_FILE, help="A file of the test split, whatever its name."
)
@click.option(
    "--tropes", type=EXISTING_FILE, help="Explanations of tags: JSONL with name or key, laconic and main."
)
@hold_out_option
def command(
    paths: tuple[Path, ...],
    train: tuple[Path, ...],
    dev: tuple[Path, ...],
    test: tuple[Path, ...],
    tropes: Path | None,
    by_character: bool,
) -> Corpus:
    """HLA-Chat++ files, or their folder, with train, valid or test in their names."""
    dropped = Dropped()
    given: dict[Split, tuple[Path, ...]] = {"train": train, "dev": dev, "test": test}
    files = [*_files(paths, dropped), *((split, path) for split, own in given.items() for path in own)]
    if not files:
        raise InputError("found no file with train, valid or test in its name; pass --train, --dev or --test")
    if len({path.resolve() for _, path in files}) < len(files):
        raise InputError("a file is given twice; each belongs to one split")
    corpus = read_hla(files, tropes, dropped)
    if by_character:
        group_dialogues(corpus.conversations)  # across the release's splits, which no longer count
        click.echo(hold_out_characters(corpus.conversations) + "\n")
    click.echo(statistics.describe(corpus))
    click.echo(dropped.summary() + "\n")
    return corpus
