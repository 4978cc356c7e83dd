"""Replacing the names and ids of a chat's members with pseudonyms."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import regex
from msgspec.structs import replace

from mpc_eval.data.adapters.people import WHOLE_GROUP
from mpc_eval.data.conversation import EVERYONE, Conversation, Turn
from mpc_eval.support.names import UNSPACED, plain_label

# In a script without spaces, each character is a token.
_TOKEN = re.compile(rf"(?:[^\W\d_{UNSPACED}][\u0300-\u036f]*)+|\d+|\S")
_CONTACT = re.compile(
    r"""(?x) (?P<link> (?:https?://|www\.) \S*[^\s.,;:!?)>\]'"] )
    | (?P<email> (?<![\w.+-]) (?:mailto:)? [\w.+-]+ @ [\w-]+ (?:\.[\w-]+)+ )
    | (?P<phone> (?<![\w+])
        (?: \+\d (?:[\s().\-‑]{0,2}\d){6,14} | \(?\d{3}\)?[ .-]\d{3}[ .-]\d{4} | 0\d (?:[ .-]?\d){7,11} ) (?!\d) )"""
)
_MENTION = re.compile(rf"(?<![\w@])@(?!Person\d+\b|(?:{'|'.join(WHOLE_GROUP)})\b)[&!]?\w+(?:[.-]\w+)*")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae"})
_NO_NAMES = {
    *("the", "and", "for", "not", "you", "von", "van", "der", "del", "mrs"),
    *("bot", "app", "team", "user", "deleted", "account"),
}
"""Parts of a display name that do not identify anyone."""
_ROLES = ("user", "assistant", "human", "ai", "system", "model", "bot")
_ORDINARY_WORDS = frozenset({"will", "may", "can", "do", "he", "an", "so", "me", "my", "no", "to", "go"})
"""Names that are also very frequent words. These are replaced only if they have a capital letter."""

Spelling = tuple[str, ...]


@lru_cache(maxsize=1 << 16)
def _folded(token: str) -> str:
    """Without case and accents, since people often type a name without them."""
    return (
        re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", token))
        .casefold()
        .translate(_PLAIN_LETTERS)
    )


def _is_ordinary(token: str) -> bool:
    """Whether it is more likely a word, a letter or a number than the name of a speaker who is called that."""
    return token in _ORDINARY_WORDS or (token.isascii() and len(token) < (3 if token.isdigit() else 2))


def _spelling(name: str) -> Spelling:
    return tuple(map(_folded, _TOKEN.findall(name)))


def _parts(name: str) -> Iterator[str]:
    """What else a person with this name may be called: by one part of it, or by all parts written as one word."""
    if "@" in name:
        name = name.partition("@")[0]
        yield name
    if sum(map(str.isdigit, name)) > 4 or (name.isupper() and re.fullmatch(r"\w*\d\w*", name)):
        return  # an id has no parts
    words = _WORD.findall(name)
    yield "".join(words) if len(words) > 1 else name
    if re.fullmatch("[\u3400-\u9fff\uac00-\ud7af]{3,4}", name):  # a family name, then a given name
        words += [name[:-2], name[-2:]]
    for word in (*words, *re.findall(r"[A-Z][a-z]{2,}", name)):
        if (len(word) > 2 or (len(word) == 2 and not word.islower())) and word.lower() not in _NO_NAMES:
            yield word


class Pseudonyms:
    """``Person1``, ``Person2`` and so on, in the order of the names given."""

    def __init__(self, names: Iterable[str], aliases: Mapping[str, Sequence[str]]) -> None:
        self._of_name: dict[str | None, str] = {}
        self._of_spelling: dict[Spelling, str] = {}
        people = [(name, self.name(name)) for name in dict.fromkeys((*names, *aliases))]
        for variants in (lambda name: [name], _parts):  # a whole name has priority over a part of another
            for name, pseudonym in people:
                for alias in (name, *aliases.get(name, ())):
                    for variant in variants(alias):
                        self._of_spelling.setdefault(_spelling(variant), pseudonym)
        for spelling in ((), *zip(_ROLES)):
            self._of_spelling.pop(spelling, None)
        self._lengths: dict[str, list[int]] = {}
        for spelling in sorted(self._of_spelling, key=len, reverse=True):
            lengths = self._lengths.setdefault(spelling[0], [])
            if len(spelling) not in lengths:
                lengths.append(len(spelling))

    def name(self, name: str) -> str:
        if name == EVERYONE:
            return name
        return self._of_name.setdefault(plain_label(name), f"Person{len(self._of_name) + 1}")

    def text(self, text: str) -> str:
        """Links and contact details are removed too, since they contain names in forms that cannot be listed."""
        pieces, done = [], 0
        for contact in _CONTACT.finditer(text):
            known = self._of_spelling.get(_spelling(contact[0])) if contact.lastgroup == "phone" else None
            pieces += [self._without_names(text[done : contact.start()]), known or f"[{contact.lastgroup}]"]
            done = contact.end()
        text = "".join([*pieces, self._without_names(text[done:])])
        return _MENTION.sub(lambda mention: f"@{self.name(mention[0][1:])}", text) if "@" in text else text

    def _without_names(self, text: str) -> str:
        tokens = list(_TOKEN.finditer(text))
        folded = tuple(_folded(token[0]) for token in tokens)
        pieces, done = [], 0
        for index, token in enumerate(tokens):
            spelling = self._longest_name(folded, index) if token.start() >= done else None
            if not spelling:
                continue
            is_mention = index > 0 and folded[index - 1] == "@"
            if len(spelling) > 1 or is_mention or not _is_ordinary(token[0]):
                pieces += [text[done : token.start()], self._of_spelling[spelling]]
                done = tokens[index + len(spelling) - 1].end()
                while text[done : done + 1].isdigit():  # or ann99 would become Person199
                    done += 1
        return "".join([*pieces, text[done:]])

    def _longest_name(self, tokens: Spelling, start: int) -> Spelling | None:
        for length in self._lengths.get(tokens[start], ()):
            if (spelling := tokens[start : start + length]) in self._of_spelling:
                return spelling
        return None

    def turn(self, turn: Turn) -> Turn:
        addressees = tuple(map(self.name, turn.addressees))
        return replace(
            turn,
            text=self.text(turn.text),
            speaker=turn.speaker and self.name(turn.speaker),
            addressee=addressees[0] if len(addressees) == 1 else addressees or None,
        )


def pseudonymise(
    conversations: list[Conversation], aliases: Mapping[str, Sequence[str]]
) -> list[Conversation]:
    """The conversations without their members' names and ids.

    Conversations and channels are numbered, since they are often named after people. Other metadata is dropped.
    """
    turns = [turn for conversation in conversations for turn in conversation.turns]
    names = [
        *(turn.speaker for turn in turns if turn.speaker),
        *(
            name
            for conversation in conversations
            for name in (*conversation.participants, *conversation.personas)
        ),
        *(name for turn in turns for name in turn.addressees if name != EVERYONE),
    ]
    people = Pseudonyms(names, aliases)
    units: dict[str, str] = {}
    channels: dict[str, str] = {}
    hidden = []
    for number, conversation in enumerate(conversations, 1):
        unit, channel = conversation.dialogue_id, conversation.meta.get("channel")
        hidden.append(
            Conversation(
                f"conversation-{number}",
                list(map(people.turn, conversation.turns)),
                conversation.split,
                {
                    people.name(name): list(map(people.text, own))
                    for name, own in conversation.personas.items()
                },
                {"channel": channels.setdefault(channel, f"channel-{len(channels) + 1}")} if channel else {},
                unit and units.setdefault(unit, f"dialogue-{len(units) + 1}"),
                list(map(people.name, conversation.participants)),
            )
        )
    return hidden
