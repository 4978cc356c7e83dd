"""The special tokens and tags of the common model families, and finding them in a text."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Role(Enum):
    """The function of a marker in the text."""

    FILLER = auto()
    START = auto()
    END = auto()
    """Generation should have stopped here."""
    USER = auto()
    """A turn of the prompt follows."""
    MODEL = auto()
    """The model's turn follows."""
    HEADER = auto()
    """The next word says whose turn follows."""
    CHANNEL = auto()
    """The next word says whether reasoning or the reply follows, as in gpt-oss's harmony format."""
    THOUGHT = auto()
    THOUGHT_END = auto()


REASONING_TAGS = (Role.THOUGHT, Role.THOUGHT_END)


class Marker(NamedTuple):
    """A special token or tag, and its position in a text."""

    role: Role
    start: int
    end: int


# Anything in <|...|> is a special token. These are the ones that have a role, without their underscores.
_BETWEEN_BARS = {
    Role.START: "beginoftext startoftext beginofsentence bos",
    Role.END: "endoftext endofsentence endofturn endofturntoken imend eotid eomid eot eom eos end return call",
    Role.USER: "user system human prompter observation usertoken systemtoken imuser imsystem",
    Role.MODEL: "assistant bot chatbottoken",
    Role.HEADER: "imstart startheaderid headerstart startofrole start begin imassistant",
    Role.CHANNEL: "channel",
    Role.THOUGHT_END: "content",
}
_THOUGHT_BETWEEN_BARS = re.compile(
    r"(?:begin|start|(?P<before>end|/))?(?:of)?(?:think(?:ing)?|thought|reason(?:ing)?|analysis|inner)"
    r"(?:begin|start|prefix|(?P<after>end|suffix))?"
)
# In other brackets, only these are tokens, and not in mixed case: [SEP] is BERT's, but [Sep] is a month.
_TOKENS = {
    Role.FILLER: "<pad> [pad] _pad __null__ __eou__ __eot__ <eou> [eou] <seed:pad> <sop> [multimodal] <pad_token>",
    Role.START: "<s> <bos> <sos> [bos] [sos] [cls] <cls> _go __start__ <seed:bos> <bos_token> ]~!b[",
    Role.END: "</s> <eos> [eos] [sep] <sep> _eos __end__ <end_of_turn> <turn|> <seed:eos> <eoa> <eot> "
    "<end_of_utterance> <eos_token> <eop> [e~[",
    Role.USER: "[inst] [system_prompt]",
    Role.MODEL: "[/inst]",
    Role.HEADER: "<start_of_turn> <|turn> ]~b]",
    Role.THOUGHT: "[think] ◁think▷ <|channel> <unused94> <start_working_out>",
    Role.THOUGHT_END: "[/think] ◁/think▷ <channel|> <unused95> <end_working_out>",
}
_THOUGHT_TAGS = (
    "think",
    "thinking",
    "thought",
    "reasoning",
    "reflection",
    "analysis",
    "scratchpad",
    "seed:think",
    "mm:think",
)
_ROLE_BETWEEN_BARS = {name: role for role, names in _BETWEEN_BARS.items() for name in names.split()}
_ROLE_OF_TOKEN = {token: role for role, tokens in _TOKENS.items() for token in tokens.split()}
_ROLE_OF_TOKEN |= {"[begin final response]": Role.THOUGHT_END, "[end final response]": Role.END}
_ROLE_OF_TAG = {f"<{tag}>": Role.THOUGHT for tag in _THOUGHT_TAGS}
_ROLE_OF_TAG |= {f"</{tag}>": Role.THOUGHT_END for tag in _THOUGHT_TAGS}
_ASKERS = ("user", "system", "developer", "human", "tool", "ipython")

FIRST_CHARACTERS = "<[_◁"
CANDIDATE = re.compile(
    r"""
      <(?P<struck_out> s>                                   # HTML's strike-through, among other words
          (?: (?: (?<=[^\s>]<s>) | (?<=[^\s>]\s<s>) | (?<=[^\s>]\s\s<s>) ) [^\s\[] (?:(?!</?s>).)*+ </s>
            | [^\s\[] (?:(?!</?s>).)*+ </s> (?=\s*+(?:[^\s<\[]|</(?!s>))) ))
    | \[e~\[ | \]~b\] | \]~!b\[                             # MiniMax
    | <[^<>\s]{1,40}> | \[[^\[\]\s]{3,20}\] | ◁/?think▷ | _(?<!\S_)\w{2,8}(?!\S)
    | \[(?:BEGIN|END)\ FINAL\ RESPONSE\]
    """,
    re.VERBOSE,
)
_NAME_IN_HEADER = re.compile(r" ?(?:(assistant|model|user|system)\b|([^\n<]{1,40})(?=[\n<]))")
# Nemotron heads its turns with numbered tokens, which are fillers to T5.
_NUMBERED_HEADER = re.compile(r"<(?:extra_id_|SPECIAL_)\d+>(System|User|Assistant)(?:\n|\Z)")
_CHANNEL_NAME = re.compile(r"[^<]{0,80}(?=<\|)|\w*")


@lru_cache(maxsize=1 << 12)
def role_of(token: str) -> Role | None:
    """None for ordinary text, and for ``<unk>`` and ``<mask>``, which stand for a word."""
    if between := re.fullmatch(r"[<\[][|｜]([^|｜]+)[|｜][>\]]", token):
        name = re.sub("[_▁]", "", between[1].lower())
        if thought := _THOUGHT_BETWEEN_BARS.fullmatch(name):
            return Role.THOUGHT_END if thought["before"] or thought["after"] else Role.THOUGHT
        return (
            None
            if name in ("unk", "mask") or not name[:1].isalpha()
            else _ROLE_BETWEEN_BARS.get(name, Role.FILLER)
        )
    if re.fullmatch(r"<(extra_id_|unused|SPECIAL_|speaker)\d+>|\[gMASK\]", token):
        return _ROLE_OF_TOKEN.get(token, Role.FILLER)
    if token.lower() in _ROLE_OF_TAG:
        return _ROLE_OF_TAG[token.lower()]
    if token.islower() or (token.isupper() and token != "<S>"):  # which is a type parameter
        return _ROLE_OF_TOKEN.get(token.lower())
    return None


def markers(text: str) -> Iterator[Marker]:
    """The markers in order. A header or a channel includes its name, which determines its role."""
    for found in CANDIDATE.finditer(text):
        start, end = found.span()
        role = None if found["struck_out"] else role_of(found[0])
        if role is None:
            continue
        if role is Role.HEADER:
            role = Role.START
            name = _NAME_IN_HEADER.match(text, end)
            # Small models also use <|start|> for the start of the text.
            if name and (name[1] or found[0] not in ("<|start|>", "<|begin|>")):
                role = Role.USER if name[0].strip() in _ASKERS else Role.MODEL
                end = name.end()
        elif header := _NUMBERED_HEADER.match(text, start):
            role, end = Role.MODEL if header[1] == "Assistant" else Role.USER, header.end()
        elif role is Role.CHANNEL and (name := _CHANNEL_NAME.match(text, end)):
            role, end = Role.THOUGHT_END if name[0].startswith("final") else Role.THOUGHT, name.end()
        yield Marker(role, start, end)


def has_words(text: str) -> bool:
    """Whether the text is more than markers and white space."""
    position = 0
    for marker in markers(text):
        if text[position : marker.start].strip():
            return True
        position = marker.end
    return bool(text[position:].strip())


def without_markers(text: str) -> str:
    """The text as if it had been decoded with ``skip_special_tokens``."""
    return CANDIDATE.sub(lambda found: " " if role_of(found[0]) else found[0], text)
