"""Fan transcripts, as web pages or plain text, split into episodes, scenes and turns."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mpc_eval import InputError
from reference_models.corpora.dropped import Dropped

_ASIDE = r"\([^()]{0,200}\)|\[[^\[\]]{0,200}\]"
_LABELLED = re.compile(rf"([^\W_][^:()\[\]!?]{{0,59}})(?:(?:{_ASIDE}) ?){{0,3}}(?: ?:)+(?!\d\d|//) ?(.*)")
_LABEL_WORDS = 6
_INNERMOST_ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]")
_UNCLOSED_ASIDE = re.compile(r"[(\[][^()\[\]]*$")
_MAX_NESTING = 4
_ENTITY = re.compile(r"&#?\w{1,32};")
_PLAIN = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "…": "...", "\ufeff": None})

_EPISODE_TITLE = re.compile(r"\d{1,2}[.x]\d{2} ?[-–:] ?\S", re.IGNORECASE)
_EPISODE_NUMBER = re.compile(r"(?<!\d)(\d{1,2})[.xe](\d{1,3})(?![\d-]\d)", re.IGNORECASE)
_SITE = re.compile(r"©|F\.D\. »")
_CREDIT = re.compile(
    r"\W?(?:(?:[\w&,]+ ){0,4}?(?:written|directed|teleplay|story|produced|tran?scri\w+|adjustments)"
    r"(?: [\w&,]+){0,3}? by\b|(?:transcriber'?s? )?note ?:|(?:original )?air ?date ?:)",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"[\[(]? ?(?:(?:new )?scene\b|cuts? (?:back )?to\b|open (?:in|at|on)\b|int\.|ext\.|fade (?:in|out|to)\b"
    r"|dissolve to\b|time (?:lapse|shift)\b|commercial break"
    r"|(?:opening|closing|ending|end) (?:credits|titles)|credits? sequence|(?:the )?end\W{0,3}$)",
    re.IGNORECASE,
)


class Line(NamedTuple):
    place: str
    speaker: str | None  # None for a stage direction
    text: str


class Scene(NamedTuple):
    show: str
    episode: str | None
    source: str
    lines: list[Line]


def decode_text(content: bytes, name: object) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: not UTF-8; save the file as UTF-8") from error


def tidy(text: str) -> str:
    """Entities resolved, typographic quotes made plain, white space collapsed."""
    if "&" in text:
        # Only those that end in a semicolon: html.unescape alone turns "this&nothing" into "this¬hing".
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    return " ".join((text if text.isascii() else text.translate(_PLAIN)).split())


def without_asides(text: str) -> str:
    """The text without its stage directions in round or square brackets."""
    if "(" not in text and "[" not in text:
        return text
    for _ in range(_MAX_NESTING):
        text = _INNERMOST_ASIDE.sub(" ", text)
    return " ".join(_UNCLOSED_ASIDE.sub("", text).split())


def split_label(line: str) -> tuple[str | None, str]:
    """``NAME (aside): words`` as speaker and words. A line without a label has no speaker."""
    match = _LABELLED.fullmatch(line)
    if not match or len(words := match[1].split()) > (1 if line[0].islower() else _LABEL_WORDS):
        return None, line
    return " ".join(words), match[2]


def episode_name(text: str) -> str:
    """``1x02``, ``1.02`` and ``s01e02`` are one episode, so that it cannot enter a corpus twice."""
    match = _EPISODE_NUMBER.search(text)
    return f"S{int(match[1]):02}E{int(match[2]):02}" if match else text


def page_lines(page: str, name: str) -> list[tuple[str, str]]:
    """The transcript of a foreverdreaming page in forum or print view, or the body of any other page."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True, no_network=True)
    root = etree.fromstring(page.encode(), parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise InputError(f"{name}, line {fatal[0].line}: not readable as HTML ({fatal[0].message.strip()})")
    if root is None:
        return []
    has_class = "contains(concat(' ', @class, ' '), ' {} ')".format
    for clutter in root.xpath(
        f"//script | //style | //div[{has_class('ads')} or {has_class('t-foot-links')}]"
    ):
        clutter.clear(keep_tail=True)
    forum_view, print_view = f"//div[{has_class('postbody')}]", f"//td[hr[{has_class('sep')}]]"
    # Later posts of a forum page are readers' comments.
    bodies = root.xpath(forum_view)[:1] or root.xpath(print_view)[:1] or root.xpath("//body")
    pieces = []
    for body in bodies:
        for event, element in etree.iterwalk(body, events=("start", "end")):
            if element.tag in {"p", "br", "div", "hr", "li", "tr", "pre", "h1", "h2", "h3", "h4"}:
                pieces.append("\n")
            text = element.text if event == "start" else None if element is body else element.tail
            pieces.append((text or "") if element.tag == "pre" else (text or "").replace("\n", " "))
    lines = filter(str.strip, "".join(pieces).split("\n"))
    return [(f"{name}, text line {number}", line) for number, line in enumerate(lines, 1)]


def text_lines(text: str, name: object) -> list[tuple[str, str]]:
    lines = re.split(r"\r\n?|\n", text)
    return [(f"{name}, line {number}", line) for number, line in enumerate(lines, 1) if line.strip()]


@dataclass
class _Entry:
    kind: str  # speech, direction, heading, title, site, credit or unlabelled
    place: str
    speaker: str | None
    parts: list[str] = field(default_factory=list)


def _kind(line: str, speaker: str | None) -> str:
    if _SITE.match(line):
        return "site"
    if _EPISODE_TITLE.match(line):
        return "title"
    if _CREDIT.match(line):
        return "credit"
    if _HEADING.match(line):
        return "heading"
    if line[0] in "([{<":
        return "direction"
    if speaker:
        return "speech"
    # A place in capitals, such as KITCHEN - NIGHT, and not a shout.
    return "heading" if line.isupper() and line[-1] not in "!?" else "unlabelled"


def _continues(entry: _Entry, kind: str, line: str) -> bool:
    """Whether a line is the rest of one that was wrapped."""
    last = entry.parts[-1]
    if entry.kind == "speech" and not last:
        return kind in {"unlabelled", "direction"}
    if kind != "unlabelled" or entry.kind not in {"speech", "direction", "heading"}:
        return False
    if _UNCLOSED_ASIDE.search(last):
        return True
    return entry.kind == "speech" and (line[0].islower() or last[-1].isalnum() or last[-1] == ",")


def _entries(lines: list[tuple[str, str]]) -> list[_Entry]:
    entries: list[_Entry] = []
    for place, raw in lines:
        if line := tidy(raw):
            speaker, words = split_label(line)
            kind = _kind(line, speaker)
            if entries and _continues(entries[-1], kind, line):
                entries[-1].parts.append(line)
            else:
                entries.append(_Entry(kind, place, speaker, [words if kind == "speech" else line]))
    return entries


_REASONS = {
    "site": "text of the web site",
    "title": "episode titles",
    "credit": "credits",
    "heading": "scene headings",
    "direction": "stage directions",
    "unlabelled": "lines without a speaker",
}


def parse_transcript(
    lines: list[tuple[str, str]], show: str, source: str, stem: str, dropped: Dropped
) -> Iterator[Scene]:
    """The scenes of one file. A title line or the site's footer separates the episodes of a longer file."""
    episodes: list[tuple[str | None, list[list[Line]]]] = []
    title, new_episode, new_scene = None, True, True
    for entry in _entries(lines):
        text = " ".join(entry.parts).strip()
        if entry.kind != "speech":
            dropped.add(_REASONS[entry.kind], entry.place, text)
            title = text if entry.kind == "title" else title
            new_episode |= entry.kind in {"title", "site"}
            new_scene |= entry.kind == "heading"
            continue
        if new_episode:
            episodes.append((title, []))
        if new_episode or new_scene:
            episodes[-1][1].append([])
        episodes[-1][1][-1].append(Line(entry.place, entry.speaker, text))
        title, new_episode, new_scene = None, False, False
    if not episodes:
        dropped.add("files without a line like NAME: words", source)
    for number, (title, scenes) in enumerate(episodes, 1):
        in_season = episode_name(title) if title else f"{stem} #{number}"
        episode = episode_name(stem) if len(episodes) == 1 else in_season
        yield from (Scene(show, episode, source, scene) for scene in scenes)
