"""The Coarse Discourse Sequence Corpus (Zhang, Culbertson and Paritosh 2017), in both public layouts."""

import html
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from mpc_eval import InputError
from mpc_eval.support.downloads import cache_dir, download
from mpc_eval.support.files import open_input
from reference_models.corpora.conversation import Conversation, Corpus, Turn, act_label
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.options import EXISTING, splits_option
from reference_models.corpora.splits import assign_splits
from reference_models.corpora.storage import check_conversations, decode_json, placed_lines

URL = (
    "http://zissou.infosci.cornell.edu/convokit/datasets/"
    "reddit-coarse-discourse-corpus/reddit-coarse-discourse-corpus.zip"
)
_UTTERANCES = "utterances.jsonl"
_GONE = {"[deleted]", "[removed]"}
_MAX_UNPACKED_BYTES = 1 << 30


class _Post(msgspec.Struct):
    id: str
    body: str | None = None
    author: str | None = None
    in_reply_to: str | None = None
    majority_type: str | None = None
    is_first_post: bool | None = None


class _About(msgspec.Struct):
    title: str | None = None
    subreddit: str | None = None
    meta: "_About | None" = None


class _Thread(_About, kw_only=True):
    posts: list[_Post]


class _Labels(msgspec.Struct):
    majority_type: str | None = None


class _Utterance(msgspec.Struct):
    """One utterance of ConvoKit, with the keys of its old and new releases."""

    id: str
    text: str | None
    meta: _Labels | None = None
    user: str | None = None
    speaker: str | None = None
    root: str | None = None
    conversation_id: str | None = None
    old_reply_to: str | None = msgspec.field(default=None, name="reply-to")
    reply_to: str | None = None


def _dump_threads(path: Path) -> Iterator[tuple[str, _Thread]]:
    with open_input(path) as stream:
        for place, line in placed_lines(stream, path):
            yield place, decode_json(line, _Thread, place)


def _convokit_threads(top: Path | zipfile.Path) -> Iterator[tuple[str, _Thread]]:
    folders: list[Any] = [top, *(child for child in top.iterdir() if child.is_dir())]
    folders = [folder for folder in folders if (folder / _UTTERANCES).exists()]
    if len(folders) != 1 or not (listing := folders[0] / "conversations.json").exists():
        raise InputError(f"{top}: expected one ConvoKit corpus, with {_UTTERANCES} and conversations.json")
    about = decode_json(listing.read_bytes(), dict[str, _About], listing)
    threads: dict[str, tuple[str, _Thread]] = {}
    with (folders[0] / _UTTERANCES).open("rb") as stream:
        for place, line in placed_lines(stream, folders[0] / _UTTERANCES):
            said = decode_json(line, _Utterance, place)
            if not (root := said.conversation_id or said.root):
                raise InputError(f"{place}: has neither conversation_id nor root")
            if root not in threads:
                entry = about.get(root, _About())
                entry = entry.meta or entry
                threads[root] = place, _Thread(entry.title, entry.subreddit, posts=[])
            act = said.meta.majority_type if said.meta else None
            parent = said.reply_to or said.old_reply_to
            post = _Post(said.id, said.text, said.speaker or said.user, parent, act, said.id == root)
            threads[root][1].posts.append(post)
    for root, (place, thread) in threads.items():
        if not any(post.is_first_post for post in thread.posts):
            thread.posts.insert(0, _Post(root, is_first_post=True))
        yield place, thread


def _threads(path: Path) -> Iterator[tuple[str, _Thread]]:
    try:
        if path.is_dir() or path.name == _UTTERANCES:
            yield from _convokit_threads(path if path.is_dir() else path.parent)
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: unpacks to over 1 GiB; unpack it and name the folder")
                yield from _convokit_threads(zipfile.Path(archive))
        else:
            yield from _dump_threads(path)
    except (zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"{path}: cannot be read ({error}); delete it and fetch it again") from error


def _parents_first(posts: dict[str, _Post]) -> list[_Post]:
    """The given order, except that a parent listed after its reply is moved before that reply."""
    ordered: dict[str, _Post] = {}
    for key in posts:
        chain: dict[str, _Post] = {}
        while key in posts and key not in ordered and key not in chain:
            chain[key] = posts[key]
            key = "" if posts[key].is_first_post else posts[key].in_reply_to or ""
        ordered.update(reversed(chain.items()))
    return list(ordered.values())


def _conversation(place: str, thread: _Thread, notes: Counter[str]) -> Conversation:
    if not thread.posts:
        raise InputError(f"{place}: the thread has no posts")
    posts: dict[str, _Post] = {}
    for post in sorted(thread.posts, key=lambda post: not post.is_first_post):
        notes["repeated posts are left out"] += post.id in posts
        posts.setdefault(post.id, post)
    turns: list[Turn] = []
    positions: dict[str | None, int] = {}
    for post in _parents_first(posts):
        body = (post.body or "").strip()
        pieces = [None if turns else thread.title, None if body in _GONE else body]
        text = html.unescape("\n\n".join(filter(None, pieces)))
        author = None if post.author in _GONE else post.author or None
        turns.append(Turn(text, author, positions.get(post.in_reply_to), act_label(post.majority_type)))
        if positions:
            notes["replies have lost their parent"] += post.in_reply_to not in positions
            notes["replies are empty or deleted, and stay as context only"] += not text
        positions[post.id] = len(turns) - 1
    return Conversation(
        next(iter(posts)), turns, meta={"subreddit": thread.subreddit} if thread.subreddit else {}
    )


@click.command()
@click.argument("path", required=False, type=EXISTING)
@splits_option
def command(path: Path | None, splits: Path | None) -> Corpus:
    """Reddit threads with discourse acts.

    PATH is ConvoKit's folder or zip, or Google's dump with its texts. Without it, ConvoKit's archive
    (17 MB) is downloaded into the cache.
    """
    path = path or download(URL, cache_dir() / "corpora" / URL.rpartition("/")[2])
    notes = Counter[str]()
    conversations = check_conversations(
        (at, _conversation(at, thread, notes)) for at, thread in _threads(path)
    )
    report_counts(notes)
    return Corpus("cdsc", assign_splits(conversations, splits))
