"""The Coarse Discourse Sequence Corpus (Zhang, Culbertson and Paritosh 2017), in both public layouts."""

import html
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from mpc_eval import InputError
from mpc_eval.data.adapters import convokit
from mpc_eval.data.adapters.chat_log import Message
from mpc_eval.data.adapters.export_files import export_files
from mpc_eval.support.downloads import cache_dir, download
from reference_models.corpora.conversation import Conversation, Corpus, Turn, act_label
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.options import EXISTING, splits_option
from reference_models.corpora.splits import assign_splits
from reference_models.corpora.storage import check_conversations, read_json_lines

URL = (
    "http://zissou.infosci.cornell.edu/convokit/datasets/"
    "reddit-coarse-discourse-corpus/reddit-coarse-discourse-corpus.zip"
)
_UTTERANCES = "utterances.jsonl"


class _Post(msgspec.Struct):
    id: str
    body: str | None = None
    author: str | None = None
    in_reply_to: str | None = None
    majority_type: str | None = None
    is_first_post: bool | None = None


class _Thread(msgspec.Struct):
    posts: list[_Post]
    title: str | None = None
    subreddit: str | None = None


def _threads(path: Path) -> Iterator[tuple[str, _Thread]]:
    if path.name == _UTTERANCES:
        path = path.parent
    if path.is_dir() or path.suffix.lower() == ".zip":
        return _convokit_threads(path)
    return read_json_lines(path, _Thread)


def _convokit_threads(path: Path) -> Iterator[tuple[str, _Thread]]:
    with export_files([(path, str(path))], "utf-8") as files:
        found = [file for file in files if file.path.name == _UTTERANCES]
        if len(found) != 1 or (metadata := convokit.conversation_metadata(found[0], files)) is None:
            raise InputError(
                f"{path}: expected one ConvoKit corpus, with {_UTTERANCES} and conversations.json"
            )
        for root, messages in convokit.conversations(found[0]).items():
            posts = [_post(message, root) for message in messages]
            if not any(post["is_first_post"] for post in posts):
                posts.insert(0, {"id": root, "is_first_post": True})
            thread = found[0].convert({**(metadata.get(root) or {}), "posts": posts}, _Thread)
            yield f"{found[0].label}, conversation {root}", thread


def _post(message: Message, root: str) -> dict[str, Any]:
    """An utterance of ConvoKit, with the keys of Google's dump."""
    return {
        "id": message.id,
        "body": message.text,
        "author": message.speaker,
        "in_reply_to": message.reply_to,
        "majority_type": (message.fields or {}).get("majority_type"),
        "is_first_post": message.id == root,
    }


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
        notes["duplicate posts are skipped"] += post.id in posts
        posts.setdefault(post.id, post)
    turns: list[Turn] = []
    positions: dict[str | None, int] = {}
    for post in _parents_first(posts):
        body = (post.body or "").strip()
        pieces = [None if turns else thread.title, None if body in convokit.REMOVED else body]
        text = html.unescape("\n\n".join(filter(None, pieces)))
        author = None if post.author in convokit.REMOVED else post.author or None
        turns.append(Turn(text, author, positions.get(post.in_reply_to), act_label(post.majority_type)))
        if positions:
            notes["replies have a missing parent"] += post.in_reply_to not in positions
            notes["replies are empty or deleted, and are kept as context only"] += not text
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
