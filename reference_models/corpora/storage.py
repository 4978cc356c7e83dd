"""The prepared corpus: a header line, then one conversation on each line."""

import codecs
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mpc_eval import InputError
from mpc_eval.support.files import atomic_write, open_input, uncompressed
from reference_models.corpora.conversation import Conversation, Corpus, Explanation

FORMAT = "mpc-models corpus"
FORMAT_VERSION = 2
"""Version 2 adds times, participants and several addressees for a turn."""

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: str = ""
    format_version: int = 0
    name: str = ""
    conversations: int = 0
    explanations: dict[str, Explanation] = {}


def decode_json(content: bytes, kind: type[T], place: object) -> T:
    """One JSON value of the given type; an error in it is an InputError that names ``place``."""
    try:
        return msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        hint = "; write null in place of NaN" if re.search(rb"[:,\[]\s*NaN\b", content) else ""
        raise InputError(f"{place}: expected one JSON value in UTF-8: {error}{hint}") from error


def placed_lines(lines: Iterable[bytes], name: object) -> Iterator[tuple[str, bytes]]:
    """The lines that are not blank, each with its location for messages."""
    for number, line in enumerate(lines, 1):
        if line.removeprefix(codecs.BOM_UTF8).strip():
            yield f"{name}, line {number}", line


def read_json(path: Path, kind: type[T]) -> T:
    with open_input(path) as stream:
        return decode_json(stream.read(), kind, path)


def read_json_lines(path: Path, kind: type[T]) -> Iterator[tuple[str, T]]:
    """The value of each line, with its location for messages."""
    with open_input(path) as stream:
        for place, line in placed_lines(stream, path):
            yield place, decode_json(line, kind, place)


def check_conversations(conversations: Iterable[tuple[str, Conversation]]) -> list[Conversation]:
    """Refuse repeated ids and links that do not point backwards. Each conversation comes with its place."""
    seen: dict[str, Conversation] = {}
    for place, conversation in conversations:
        if conversation.id in seen:
            raise InputError(
                f"{place}: the id {conversation.id!r} is used twice; conversation ids must be unique"
            )
        seen[conversation.id] = conversation
        for position, turn in enumerate(conversation.turns):
            if turn.reply_to is not None and not 0 <= turn.reply_to < position:
                raise InputError(
                    f"{place}: turns[{position}].reply_to is {turn.reply_to}; "
                    "give the position of an earlier turn, counted from 0"
                )
    return list(seen.values())


def _version(corpus: Corpus) -> int:
    """The lowest version that can hold the corpus, so that the fingerprint of a version 1 corpus never changes."""
    for conversation in corpus.conversations:
        if conversation.participants or any(
            turn.time is not None or isinstance(turn.addressee, tuple) for turn in conversation.turns
        ):
            return 2
    return 1


def _lines(corpus: Corpus) -> Iterator[bytes]:
    header = _Header(FORMAT, _version(corpus), corpus.name, len(corpus.conversations), corpus.explanations)
    values: list[Any] = [header, *corpus.conversations]
    for value in values:
        yield msgspec.json.encode(value, order="deterministic") + b"\n"


def write_corpus(corpus: Corpus, path: Path) -> None:
    if uncompressed(path) != path:
        raise InputError(f"{path}: a corpus is written as plain JSONL; remove {path.suffix} from the name")
    check_conversations((corpus.name, conversation) for conversation in corpus.conversations)
    with atomic_write(path) as stream:
        stream.writelines(_lines(corpus))


def fingerprint(corpus: Corpus) -> str:
    """A hash of the content, to check that a run resumes on the same corpus."""
    digest = hashlib.sha256()
    for line in _lines(corpus):
        digest.update(line)
    return digest.hexdigest()[:16]


def read_corpus(path: Path) -> Corpus:
    with open_input(path) as stream:
        lines = placed_lines(stream, path)
        place, first = next(lines, (path, b"{}"))
        header = decode_json(first, _Header, place)
        if header.format != FORMAT:
            raise InputError(f"{path}: not a prepared corpus; create one with `mpc-models prepare`")
        if header.format_version > FORMAT_VERSION:
            raise InputError(f"{path}: has format version {header.format_version}; upgrade mpc-eval")
        conversations = check_conversations((at, decode_json(line, Conversation, at)) for at, line in lines)
    if len(conversations) != header.conversations:
        raise InputError(
            f"{path}: holds {len(conversations):,} of its {header.conversations:,} conversations; "
            "prepare it again"
        )
    return Corpus(header.name, conversations, header.explanations)
