"""Taking out of one text what a user of the model would never see."""

import re
from collections.abc import Collection, Sequence
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple

from mpc_eval.data.cleaning.prompt_echo import end_of_cue, find_echo
from mpc_eval.data.cleaning.special_tokens import Marker, Role, markers, without_markers
from mpc_eval.support.names import plain_label

PROMPT, REASONING, SPECIAL = "the prompt", "reasoning", "special tokens"
WRAPPER, SUBWORDS, SPEAKER = "answer tags", "subword marks", "the speaker's name"
KINDS = (PROMPT, REASONING, WRAPPER, SPECIAL, SUBWORDS, SPEAKER)


class Habit(StrEnum):
    """Something that a person may write now and then, and so is taken out only if a system keeps doing it."""

    PLAIN_ECHO = "a reply that starts with the whole prompt, which is a sentence or more"
    SHORT_ECHO = "the same with any prompt, as in 'Hey. Off to work?'"
    OWN_NAME = "a reply that starts with its own speaker's name"
    BARE_HEADERS = "the words of a chat template, left when its special tokens were skipped"
    EDGE_WORDS = "<start> and <end> around a reply, or a language's code before it"
    END_TOKENS = (
        "tokens that end a reply, so that one in mid-sentence is not Canon's [EOS] or a sarcastic </s>"
    )
    WORD_PIECES = "BERT's ##, with which IRC channels start too"
    BYTE_PIECES = "GPT-2's Ġ, which is a letter in Maltese"


class Removal(NamedTuple):
    """Something that was taken out of a text."""

    kind: str
    """One of ``KINDS``."""
    text: str
    habit: Habit | None = None


BARE_HEADER = "|".join(
    (
        r"(?:user|system|assistant|model)(?:\n|<\|)",
        r"analysis[^\sa-z]|assistant(?:analysis|final)",
        "Here(?:'s| is) my thought",
        r"Thinking\.\.\.\r?\n",
    )
)
"""How a text starts that ``_bare_headers`` may change."""
_BARE_PROMPT = re.compile(r"(?s)\s*(?:system|user)\n.*(?:assistant|\nmodel)(?:\n|\Z)")
_BARE_ROLE = re.compile(r"\s*(?:assistant|model)(?=\n|<\|)")
_BARE_REASONING = re.compile(
    r"""(?s) \s* (?:
          (?:assistant)? analysis (?: .*?assistantfinal | (?=[A-Z][a-z]*\ ) .* )    # gpt-oss
        | assistantfinal
        | Here(?:'s|\ is)\ my\ thought\ process: .*? Here(?:'s|\ is)\ my\ response:  # Granite
        | Thinking\.\.\.\r?\n .*? \.\.\.done\ thinking\.                             # Ollama
    )""",
    re.VERBOSE,
)
_LANGUAGE = "|".join(
    (
        # mBART's codes
        "(?:en|es|fr|ja|nl|pt|tl)_XX|(?:gu|hi|bn|ml|mr|ta|te)_IN|ar_AR|cs_CZ|de_DE|et_EE|fi_FI|it_IT|kk_KZ|ko_KR",
        "lt_LT|lv_LV|my_MM|ne_NP|ro_RO|ru_RU|si_LK|tr_TR|vi_VN|zh_CN|af_ZA|az_AZ|fa_IR|he_IL|hr_HR|id_ID|ka_GE",
        "km_KH|mk_MK|mn_MN|pl_PL|ps_AF|sv_SE|sw_KE|th_TH|uk_UA|ur_PK|xh_ZA|gl_ES|sl_SI",
        # NLLB's
        "[a-z]{3}_(?:Latn|Cyrl|Arab|Deva|Han[stg]|Jpan|Grek|Hebr|Thai|Beng|Taml|Telu|Knda|Mlym|Gujr|Guru|Orya"
        "|Sinh|Ethi|Geor|Armn|Khmr|Laoo|Mymr|Tibt|Tfng|Olck)",
    )
)
_EDGE_WORD = re.compile(
    rf"\A\s*(?:<(?:start|START|go|GO)>|\[START\]|(?:{_LANGUAGE})(?![a-z_.]))|(?:<(?:end|END)>|\[END\])(?=\s*\Z)"
)
_WORDS_FOLLOW = re.compile(r"[^\w\n<\[]{0,8}[^\W_]")
_NO_SENTENCE_GOES_ON = "\n.?!>]。？！।؟"
_ANSWER_TAG = re.compile(r"(?i)<(/?)(?:final[_ ]?)?answer>")
_WHOLE_WRAPPER = re.compile(r"(?is)\s*<(response|reply|output|final|solution)>(.*)</\1>\s*")
_BOXED = re.compile(r"(?s)\s*+(?:\$\$?|\\[\[(])?\s*+\\boxed\{(.*)\}\s*+(?:\$\$?|\\[\])])?\s*+")
_LATEX_TEXT = re.compile(r"(?s)\s*+\\(?:text(?:bf|it|rm)?|mathrm|mbox)\{(.*)\}\s*+")
_SENTENCE_PIECE = re.compile(r"\A\s*▁(?! ?[▁-█])|(?<!\S)▁[^\s▁-█]")  # but not a bar chart drawn with it
_BPE_PIECE = re.compile(r"(?<!\S)([^\s@]++)@@(?: |\Z)")
_WORD_PIECE = re.compile(r"(?<=\w) ##(?=\w)")
_MALTESE = re.compile("[A-Za-zĠ][ġħżċ]")  # as bytes, these never follow a letter
_NAME = re.compile(
    r"""\s* (?: [*_]{0,2} \[? (?P<before_colon>[^\n:：*\[\]()<>]{1,60}) \]? (?:\([^\n()]{1,60}\))?
                [*_]{0,2} \ ? [:：] (?!//|\d) (?:\*\*|__)?
              | [<\[] (?P<in_brackets>[^\n\[\]<>]{1,60}) [>\]] (?!\() :? )""",
    re.VERBOSE,
)

SIGN = (
    r"""</(?i:(?:final[_ ]?)?answer|response|reply|output|final|solution)>|\\boxed|@@(?<=\S@@) |▁"""
    r"""|<(?:start|START|go|GO|end|END)>|\[(?:START|END)\]"""
    r"""|_(?<=[a-z]{2}_)[A-Z](?:[A-Z]|[a-z]{3})(?![a-z_.])|~(?<=\]~)!?b"""
)
"""With the markers, what makes a text worth a closer look."""
SIGN_CHARACTERS = "<[\\@▁_~"


class Draft:
    """A text on its way to being clean, with what it has lost."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.removed: list[Removal] = []

    def note(self, kind: str, text: str, habit: Habit | None = None) -> None:
        if text.strip():
            self.removed.append(Removal(kind, text.strip(), habit))

    def cut(self, kind: str, end: int, habit: Habit | None = None) -> None:
        """Take off the start of the text."""
        self.note(kind, self.text[:end], habit)
        self.text = self.text[end:]

    def cut_match(self, kind: str, pattern: re.Pattern[str], habit: Habit | None = None) -> None:
        if found := pattern.match(self.text):
            self.cut(kind, found.end(), habit)


def strip(
    text: str, speaker: str, turns: Sequence[str], habits: Collection[Habit], reference: bool = False
) -> Draft:
    """``speaker`` is spelt as ``plain_label`` does, and ``turns`` are those of the prompt."""
    draft = Draft(text)
    echoed = _echo(draft, turns, habits)
    cued = echoed and _cue(draft)
    if echoed or Habit.BARE_HEADERS in habits:
        _bare_headers(draft)
    _marked(draft, habits, reference)
    if Habit.EDGE_WORDS in habits and (edges := _EDGE_WORD.findall(draft.text)):
        draft.note(SPECIAL, " ".join(edges), Habit.EDGE_WORDS)
        draft.text = _EDGE_WORD.sub("", draft.text)
    _wrappers(draft)
    _subwords(draft, habits)
    draft.text = draft.text.strip()
    if echoed and not cued:  # it may have stood behind a token
        _cue(draft)
    if echoed or Habit.OWN_NAME in habits:
        _own_name(draft, speaker)
    draft.text = draft.text.strip()
    return draft


def _echo(draft: Draft, turns: Sequence[str], habits: Collection[Habit]) -> bool:
    echo = find_echo(draft.text, turns) if turns else None
    if echo is None:
        return False
    habit = Habit.PLAIN_ECHO if echo.plain else Habit.SHORT_ECHO
    if habit in habits:
        draft.cut(PROMPT, echo.end, habit)
    return habit in habits


def _cue(draft: Draft) -> bool:
    """For a draft whose first loss was an echo."""
    end = end_of_cue(draft.removed[0].text, draft.text)
    draft.cut(PROMPT, end)
    return bool(end)


def _bare_headers(draft: Draft) -> None:
    for kind, pattern in ((PROMPT, _BARE_PROMPT), (SPECIAL, _BARE_ROLE), (REASONING, _BARE_REASONING)):
        draft.cut_match(kind, pattern, Habit.BARE_HEADERS)


def _marked(draft: Draft, habits: Collection[Habit], reference: bool) -> None:
    """The model's own turn, without its reasoning, up to where it ended."""
    found = list(markers(draft.text))
    if found and (prompt := _end_of_template(draft.text, found)):
        draft.cut(PROMPT, prompt)
        found = list(markers(draft.text))
    if [marker.role for marker in found[:3]] == [Role.END, Role.MODEL, Role.THOUGHT_END]:
        del found[:2]  # reasoning that was opened in the prompt, and is a message of its own
    text, kept, position, spoken = draft.text, [], 0, False
    closings = [marker for marker in found if marker.role is Role.THOUGHT_END]
    later = iter(found)
    for role, start, end in later:
        if start < position:  # within something that is gone
            continue
        kept.append(text[position:start])
        spoken = spoken or bool(kept[-1].strip())
        closed_later = bool(closings) and closings[-1].start > start
        if spoken and _is_text(text, Marker(role, start, end), habits, reference):
            end = start
        elif role is Role.THOUGHT and closed_later:
            end = next(marker.end for marker in later if marker.role is Role.THOUGHT_END)
            draft.note(REASONING, text[start:end])
        elif role is Role.THOUGHT and (reference or (spoken and text[start - 1] != "\n")):
            end = start  # a tag that is talked about
        elif role is Role.THOUGHT:  # cut off before its end
            end = len(text)
            draft.note(REASONING, text[start:])
        elif role is Role.THOUGHT_END and (
            start == closings[0].start or re.match(r"\s*[^\s<]", text[end : end + 9])
        ):
            # The opening tag was in the prompt.
            draft.note(REASONING if spoken else SPECIAL, "".join(kept) + text[start:end])
            kept, spoken = [], False
        elif role in (Role.END, Role.USER, Role.MODEL) and spoken:
            end = len(text)
            draft.note(SPECIAL, text[start:], None if reference else Habit.END_TOKENS)
        else:
            draft.note(SPECIAL, text[start:end])
        position = end
    draft.text = _joined([*kept, text[position:]])


def _is_text(text: str, marker: Marker, habits: Collection[Habit], reference: bool) -> bool:
    """Whether a token among words is one of them, where obeying it would cost the words on one side."""
    role, start, end = marker
    if role in (Role.FILLER, Role.START) or not _WORDS_FOLLOW.match(text, end):
        return False
    before = text[max(start - 4, 0) : start]
    if reference:
        return before[-1] not in _NO_SENTENCE_GOES_ON
    typable = re.fullmatch(r"[<\[]/?[A-Za-z]+[>\]]", text[start:end])
    if not typable or role in (Role.THOUGHT, Role.THOUGHT_END) or Habit.END_TOKENS in habits:
        return False
    return before.rstrip(" ")[-1:] not in _NO_SENTENCE_GOES_ON


def _joined(pieces: Sequence[str]) -> str:
    """What stood between two words leaves a space."""
    parts: list[str] = []
    for piece in filter(None, pieces):
        if parts and piece[0].isalnum() and not parts[-1][-1].isspace():
            parts.append(" ")
        parts.append(piece)
    return "".join(parts)


def _end_of_template(text: str, found: Sequence[Marker]) -> int | None:
    """In a whole chat, as against a reply that runs on into one, the model's turn is the last."""
    roles = [marker.role for marker in found]
    if Role.MODEL not in roles or Role.USER not in roles:
        return None
    asks = roles.index(Role.USER)
    # DeepSeek's system prompt has no header, and follows the start token.
    unheaded = set(roles[:asks]) == {Role.START}
    if without_markers(text[: found[asks].start]).strip() and not unheaded:
        return None
    return max(marker.end for marker in found if marker.role is Role.MODEL)


def _wrappers(draft: Draft) -> None:
    """``<answer>`` alone is an act token, and is left to that reading."""
    text, start = draft.text, 0
    if "</" not in text and "\\boxed" not in text:
        return
    tags = list(_ANSWER_TAG.finditer(text))
    if closing := next((tag for tag in reversed(tags) if tag[1]), None):
        opening = next((tag for tag in reversed(tags[: tags.index(closing)]) if not tag[1]), None)
        start = opening.end() if opening else 0
        before, after = text[: opening.start() if opening else 0], text[closing.end() :]
        in_a_sentence = before.rpartition("\n")[2].strip() or not opening
        if not (in_a_sentence and after.partition("\n")[0].strip()):
            _unwrap(draft, start, closing.start())
    elif whole := _WHOLE_WRAPPER.fullmatch(text):
        _unwrap(draft, *whole.span(2))
    if (box := _BOXED.fullmatch(draft.text)) and _balanced(box[1]):
        words = _LATEX_TEXT.fullmatch(draft.text, *box.span(1))
        _unwrap(draft, *(words if words and _balanced(words[1]) else box).span(1))


def _balanced(text: str) -> bool:
    depths = list(accumulate((1 if brace == "{" else -1 for brace in re.findall("[{}]", text)), initial=0))
    return min(depths) == depths[-1] == 0


def _unwrap(draft: Draft, start: int, end: int) -> None:
    draft.note(WRAPPER, f"{draft.text[:start]}…{draft.text[end:]}")
    draft.text = draft.text[start:end]


def _subwords(draft: Draft, habits: Collection[Habit]) -> None:
    text = draft.text
    if "▁" in text and _SENTENCE_PIECE.search(text):
        draft.note(SUBWORDS, "▁")
        draft.text = text.replace(" ", "").replace("▁", " ")
    elif "@@ " in text and _BPE_PIECE.search(text):
        draft.note(SUBWORDS, "@@")
        draft.text = _BPE_PIECE.sub(r"\1", text)
    elif Habit.WORD_PIECES in habits and " ##" in text and _WORD_PIECE.search(text):
        draft.note(SUBWORDS, "##", Habit.WORD_PIECES)
        draft.text = _WORD_PIECE.sub("", text)
    elif Habit.BYTE_PIECES in habits and 3 * text.count("Ġ") > text.count(" ") and not _MALTESE.search(text):
        from tokenizers.decoders import ByteLevel

        draft.note(SUBWORDS, "Ġ", Habit.BYTE_PIECES)
        draft.text = ByteLevel().decode(text.encode(errors="replace").decode().split())


def _own_name(draft: Draft, speaker: str) -> None:
    if draft.text[: len(speaker) + 2].casefold() == f"{speaker}: ":  # whatever characters the name has
        draft.cut(SPEAKER, len(speaker) + 1, Habit.OWN_NAME)
        return
    found = _NAME.match(draft.text)
    if found is None:
        return
    name = plain_label(found["before_colon"] or found["in_brackets"])
    spellings = [speaker, f"speaker {speaker}", speaker.replace("_", " ")]
    if not speaker.startswith(("speaker ", "person ", "user ")):
        spellings.append(speaker.partition(" ")[0])
    if name in spellings:
        draft.cut(SPEAKER, found.end(), Habit.OWN_NAME)
