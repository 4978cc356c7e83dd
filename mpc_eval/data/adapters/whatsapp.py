"""WhatsApp's text export, from Android (``15/08/2023, 09:12 - Ann: Hi``) or iOS (``[8/15/23, 9:12:33 AM] Ann: Hi``).

The phone's language decides the format of dates and the wording of placeholders. iOS marks all text that the app
wrote with an invisible direction mark. Android has such general signs only for media, so it needs word lists.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message
from mpc_eval.data.adapters.export_files import ExportFile
from mpc_eval.data.adapters.local_times import CLOCK, DATE, local_times
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.support.names import unique_names

NAME = "a WhatsApp export"
_MARKS = "\u200e\u200f"
_STAMP = re.compile(
    rf"\n([{_MARKS}\ufeff]*\[?)[{_MARKS}]?({DATE})({CLOCK})(?:\][ \xa0]?|\s[-–]\s|(?<=[\dM]): )"
)
_CLOCK_FIRST = re.compile(rf"\n\[(\d[^\n,\]]{{3,15}}), ({DATE})\]")
"""As in text that was copied from WhatsApp Web."""
_TITLE_LINES = 3
_LONGEST_PLACEHOLDER = 400
_AUTHOR = re.compile(r"(.{1,80}?):(?:\s|$)|([^:\n]{1,80}):(?![\d/])")
_INVISIBLE = re.compile(f"[{_MARKS}\u202a-\u202e\u2066-\u2069]")
_MENTION = re.compile("@\u2068(?:~\\s?)?([^\u2069\n]{1,80})\u2069")

_EDITED = re.compile(
    rf"(?i)(?:[{_MARKS}]<[^<>\n]+>|<[^<>\n]{{0,40}}(?:edit|bearbeit|modifi|bewerkt|düzenl|измен|编辑|編集)[^<>\n]{{0,40}}>)$"
)
_MEDIA_LINE = re.compile(
    r"""(?ix)
    < (?: [^\W\d][^<>\n]{0,40} \s [^<>\n]{1,200} | [^\x00-\x7f]{2,20} ) >    # <Media omitted>, <attached: a.jpg>
    | \S+-WA\d+\.\w+ \s \(.+\)
    | .+\.\w{2,5} \s \( (?: file\ attached | Datei\ angehängt | archivo\ adjunto | fichier\ joint | file\ allegato
        | arquivo\ anexado | bestand\ bijgevoegd | dosya\ ekli | файл\ добавлен ) \)
    | (?: image | video | video\ note | audio | sticker | GIF | contact\ card | (?:.+\s)?document ) \ omitted
    | [^:]{1,30} : \s https://maps\.google\.com/\?q=\S+ | live\ location\ shared | null
    """
)
_DELETED = re.compile(
    r"""(?ix) (?:
    this\ message\ was\ deleted | you\ deleted\ this\ message
    | diese\ nachricht\ wurde\ gelöscht | du\ hast\ diese\ nachricht\ gelöscht
    | se\ eliminó\ este\ mensaje | eliminaste\ este\ mensaje | este\ mensaje\ fue\ eliminado
    | ce\ message\ a\ été\ supprimé | vous\ avez\ supprimé\ ce\ message
    | (?:esta\ mensagem\ foi|mensagem)\ apagada | você\ apagou\ esta\ mensagem
    | questo\ messaggio\ è\ stato\ eliminato | hai\ eliminato\ questo\ messaggio
    | dit\ bericht\ is\ verwijderd | (?:u|je)\ he[be]f?t\ dit\ bericht\ verwijderd
    | bu\ mesaj\ silindi | bu\ mesajı\ sildiniz | pesan\ ini\ (?:telah\ )?dihapus | anda\ menghapus\ pesan\ ini
    | (?:это|данное)\ сообщение\ удалено | вы\ удалили\ (?:это|данное)\ сообщение
    ) \.?"""
)
_NOTICE = re.compile(
    r"""(?x) Messages\ (?:and\ calls|to\ this\ \w+).{1,40}end-to-end\ encrypt | POLL:\n
    | Missed\ (?:group\ )?(?:voice|video)\ call$ | Waiting\ for\ this\ message"""
)
_FILE_NAME = re.compile(r".+\.\w{2,5}(?: •.*)?")


def _split(text: str) -> tuple[str, list[str]]:
    """The text before the first message. Then four parts for each message: its opening, date, clock and entry."""
    before, *parts = _STAMP.split(_CLOCK_FIRST.sub(r"\n[\2, \1]", "\n" + text.replace("\r\n", "\n").lstrip()))
    return before, parts


def recognises(head: str) -> bool:
    """Whether the text starts with a message. After a short title, several messages are needed."""
    title, parts = _split(head)
    authored = sum(bool(_AUTHOR.match(entry)) for entry in parts[3::4])
    title_lines = len(title.strip().splitlines())
    return title_lines < min(authored, _TITLE_LINES)


def read(files: Sequence[ExportFile], _all: Sequence[ExportFile], log: ChatLog) -> Iterator[Table]:
    titles = unique_names(
        file.path.parent.name if file.path.stem == "_chat" else file.path.stem for file in files
    )
    for file, title in zip(files, titles, strict=True):
        _, parts = _split(file.text())
        times = local_times(parts[1::4], parts[2::4], log, in_order=True)
        messages = []
        for opening, entry, time in zip(parts[::4], parts[3::4], times, strict=True):
            message = _message(opening, entry, time, log)
            if isinstance(message, Skipped):
                log.skipped[message] += 1
            else:
                messages.append(message)
        log.channels.append(Channel(title, messages, (), {"channel": title}))
    return log.tables()


def _message(opening: str, entry: str, time: float, log: ChatLog) -> Message | Skipped:
    author = _AUTHOR.match(entry)
    speaker = author and _name(author[1] or author[2])
    if not author or not speaker:
        return Skipped.NOTICE
    if speaker not in log.people:
        _add_person(speaker, log)
    text = entry[author.end() :].strip()
    if len(opening) > 1 or _may_be_special(text):
        for name in _MENTION.findall(text):
            _add_person(_name(name) or name, log)
        is_marked = text[:1] in _MARKS and text[1:2] != "@"
        if is_marked and opening == "[":
            return Skipped.DELETED if _DELETED.fullmatch(text[1:]) else Skipped.NOTICE
        text = _typed_text(
            _MENTION.sub(r"@\1", text),
            has_attachment=len(opening) > 1 and opening[0] in _MARKS and "[" in opening,
        )
    if not text:
        return Skipped.MEDIA
    if _DELETED.fullmatch(text):
        return Skipped.DELETED
    return Skipped.NOTICE if _NOTICE.match(text) else Message(text, speaker, time)


def _may_be_special(text: str) -> bool:
    """A quick test, so that most messages skip the slower patterns."""
    first_line = text.partition("\n")[0].rstrip()
    if (
        first_line.endswith((">", ")", "omitted", "shared", "null"))
        or text.endswith(">")
        or "//maps." in first_line
    ):
        return True
    return not text.isascii() and _INVISIBLE.search(text) is not None


def _typed_text(text: str, has_attachment: bool) -> str:
    """What the author typed: the message or the caption, without placeholders."""
    if has_attachment:
        caption = re.split(f"[{_MARKS}](?!@)", text, maxsplit=1)[0].strip()
        text = "" if len(caption) <= _LONGEST_PLACEHOLDER and _FILE_NAME.fullmatch(caption) else caption
    first, _, rest = (
        _INVISIBLE.sub("", _EDITED.sub("", text) if text.endswith(">") else text).strip().partition("\n")
    )
    if len(first) <= _LONGEST_PLACEHOLDER and _MEDIA_LINE.fullmatch(first.strip()):
        return (
            "" if rest.strip() and first.startswith(rest.strip()) else rest.strip()
        )  # a document repeats its name
    return f"{first}\n{rest}".strip()


@lru_cache(maxsize=1 << 12)
def _name(written: str) -> str | None:
    """None if the colon is inside a quotation, as in the notice of a new subject. ``~`` marks a stranger's name."""
    if len(re.findall('["“”„«»]', written)) % 2:
        return None
    return " ".join(_INVISIBLE.sub("", written).split()).removeprefix("~").strip()


def _add_person(name: str, log: ChatLog) -> None:
    """Someone who is not a contact is shown by phone number, and mentioned by its digits."""
    log.people.add(name, name, re.sub(r"\D", "", name) if name.startswith("+") else None)
