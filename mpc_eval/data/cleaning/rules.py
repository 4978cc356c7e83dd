"""Removing what surrounds one reply. Each rule works from an edge of the text towards the reply."""

import re
from collections.abc import Collection, Sequence
from itertools import accumulate

from mpc_eval.data.cleaning.mentions import emitted
from mpc_eval.data.cleaning.prompt_echo import end_of_cue, find_echo
from mpc_eval.data.cleaning.reasoning import split_reasoning
from mpc_eval.data.cleaning.removals import (
    PROMPT,
    REASONING,
    SPEAKER,
    SPECIAL,
    SUBWORDS,
    TURNS,
    WRAPPER,
    Artefact,
    Draft,
)
from mpc_eval.data.cleaning.special_tokens import CANDIDATE, REASONING_TAGS, Marker, Role, has_words, markers
from mpc_eval.data.cleaning.verbatim import Verbatim
from mpc_eval.support.names import plain_label

BARE_HEADER = "|".join(
    (
        r"(?:user|system|assistant|model)(?:\n|<\|)",
        r"analysis[^\sa-z]|assistant(?:analysis|final)",
        "Here(?:'s| is) my thought",
        r"Thinking\.\.\.\r?\n",
    )
)
"""How a text starts that has the words of a template without its tokens."""
_BARE_PROMPT = re.compile(r"(?s)\s*(?:system|user)\n.*(?:assistant|\nmodel)(?:\n|\Z)")
_BARE_ROLE = re.compile(r"\s*(?:assistant|model)(?=\n|<\|)")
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
_ASKER, _ANSWERER = "Human|HUMAN|User|USER", "Assistant|ASSISTANT|AI|Bot|Response"
TURN_LABEL = re.compile(rf"(?m)(?:(?<!#)###[ ]?(?:{_ASKER}|Instruction)|^(?:{_ASKER})):")
_ANSWER_LABEL = re.compile(rf"(?:{_ANSWERER}):")
_OPEN_QUESTION = re.compile(r"\s*+(?:[^\n]*[?？]\s*+)?\Z")
_OWN_LINE = re.compile(r"(?:\A|[\n.?!:。？！：])\s*\Z")
_ANSWER_TAG = re.compile(r"(?i)<(/?)(?:final[_ ]?)?answer>")
_WHOLE_WRAPPER = re.compile(r"(?is)\s*<(response|reply|output|final|solution)>(.*)</\1>\s*")
_BOXED = re.compile(r"(?s)\s*+(?:\$\$?|\\[\[(])?\s*+\\boxed\{(.*)\}\s*+(?:\$\$?|\\[\])])?\s*+")
_LATEX_TEXT = re.compile(r"(?s)\s*+\\(?:text(?:bf|it|rm)?|mathrm|mbox)\{(.*)\}\s*+")
_SENTENCE_PIECE = re.compile(r"\s*▁(?! ?[▁-█])")  # but not a bar chart drawn with it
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
    r"</(?i:(?:final[_ ]?)?answer|response|reply|output|final|solution)>|\\boxed|@@(?<=\S@@) |▁"
    r"|<(?:start|START|go|GO|end|END)>|\[(?:START|END)\]"
    r"|_(?<=[a-z]{2}_)[A-Z](?:[A-Z]|[a-z]{3})(?![a-z_.])|~(?<=\]~)!?b"
    rf"|### ?(?:{_ASKER}|Instruction):"
)
"""A rule applies only to a text with a special token, a ``SIGN`` or a ``LINE_SIGN``, or as an artefact."""
SIGN_CHARACTERS = "<[\\@▁_~#"
LINE_SIGN = re.compile(rf"\n(?:{_ASKER}):")


def strip(
    text: str, speaker: str, turns: Sequence[str], artefacts: Collection[Artefact], reference: bool = False
) -> Draft:
    """Clean one text. ``speaker`` is spelt as ``plain_label`` does, and ``turns`` are those of the prompt."""
    draft = Draft(text)
    echoed = bool(turns) and _echo(draft, turns, artefacts)
    _template(draft, echoed, artefacts, reference)
    if not reference:
        _labelled_turns(draft, speaker, artefacts)
    _wrappers(draft, reference)
    _subwords(draft, artefacts)
    if echoed or Artefact.OWN_NAME in artefacts:
        _own_name(draft, speaker)
    draft.text = draft.text.strip()
    return draft


def _template(draft: Draft, echoed: bool, artefacts: Collection[Artefact], reference: bool) -> None:
    """Remove all that belongs to a chat template or a tokeniser."""
    cued = echoed and _cue(draft)
    if echoed or Artefact.BARE_HEADERS in artefacts:
        for kind, pattern in ((PROMPT, _BARE_PROMPT), (SPECIAL, _BARE_ROLE)):
            if header := pattern.match(draft.text):
                draft.cut_start(kind, header.end(), Artefact.BARE_HEADERS)
    if echoed or Artefact.BARE_HEADERS in artefacts or CANDIDATE.search(draft.text):
        _templated_prompt(draft)
        _reasoning(draft, reference)
        _special_tokens(draft, artefacts, reference)
    if Artefact.EDGE_WORDS in artefacts and (edges := _EDGE_WORD.findall(draft.text)):
        draft.note(SPECIAL, " ".join(edges), Artefact.EDGE_WORDS)
        draft.text = _EDGE_WORD.sub("", draft.text)
    if echoed and not cued:  # it may have followed a token
        _cue(draft)


def _echo(draft: Draft, turns: Sequence[str], artefacts: Collection[Artefact]) -> bool:
    echo = find_echo(draft.text, turns)
    if echo is None:
        return False
    artefact = Artefact.PLAIN_ECHO if echo.plain else Artefact.SHORT_ECHO
    if artefact in artefacts:
        draft.cut_start(PROMPT, echo.end, artefact)
    return artefact in artefacts


def _cue(draft: Draft) -> bool:
    """For a draft whose first removal was an echo."""
    end = end_of_cue(draft.removed[0].text, draft.text)
    draft.cut_start(PROMPT, end)
    return bool(end)


def _templated_prompt(draft: Draft) -> None:
    """In a text that starts with a user's turn, the reply is the model's last turn."""
    text, found = draft.text, list(markers(draft.text))
    roles = [marker.role for marker in found]
    if Role.MODEL not in roles or Role.USER not in roles:
        return
    asks = roles.index(Role.USER)
    # DeepSeek's system prompt has no header, and follows the start token.
    unheaded = set(roles[:asks]) == {Role.START} and not text[: found[0].start].strip()
    if unheaded or not has_words(text[: found[asks].start]):
        verbatim = Verbatim(text)
        headers = [marker for marker in found if marker.role is Role.MODEL]
        outside = [marker for marker in headers if marker.start not in verbatim]
        draft.cut_start(PROMPT, (outside or headers)[-1].end)


def _reasoning(draft: Draft, reference: bool) -> None:
    """A reference loses only a complete block. An empty block counts as tokens, so that it masks no reasoning."""
    reasoning, _, finished = split_reasoning(draft.text)
    if not reasoning:
        return
    if reference and not (finished and any(marker.role is Role.THOUGHT for marker in markers(reasoning))):
        return
    artefact = None if "<" in reasoning or "[" in reasoning or "◁" in reasoning else Artefact.BARE_HEADERS
    draft.cut_start(REASONING if has_words(reasoning) else SPECIAL, len(reasoning), artefact)


def _special_tokens(draft: Draft, artefacts: Collection[Artefact], reference: bool) -> None:
    """Remove the tokens that the model emitted. After the reply, an end token or a header ends the text."""
    text, found = draft.text, list(markers(draft.text))
    if not found:
        return
    used = emitted(text, found)
    ends = [marker for marker in found if marker.role is Role.END and text[marker.start - 1] == " "]
    if Artefact.SPACED_END in artefacts and ends and not reference and not any(map(_ends_turn, used)):
        verbatim = Verbatim(text)
        used = sorted(
            {*used, *(end for end in ends if end.start not in verbatim)}, key=lambda each: each.start
        )
    pieces, position, spoken = [], 0, False
    last_word = _end_of_words(text, found)
    paired = any(marker.role is Role.THOUGHT for marker in found)
    for marker in used:
        spoken = spoken or bool(text[position : marker.start].strip())
        inside = spoken and marker.start < last_word
        if (marker.role in REASONING_TAGS and (inside or paired)) or (
            reference and inside and _ends_turn(marker)
        ):
            continue
        pieces.append(text[position : marker.start])
        position = marker.end
        spaced = spoken and not inside and marker in ends[:1]
        draft.note(SPECIAL, text[marker.start : position], Artefact.SPACED_END if spaced else None)
        if spoken and _ends_turn(marker):
            draft.note(TURNS if inside else SPECIAL, text[position:])
            position = len(text)
            break
    draft.text = _joined([*pieces, text[position:]])


def _ends_turn(marker: Marker) -> bool:
    return marker.role in (Role.END, Role.USER, Role.MODEL)


def _end_of_words(text: str, found: Sequence[Marker]) -> int:
    """Where the tokens at the end of the text start."""
    end = len(text)
    for marker in reversed(found):
        if text[marker.end : end].strip():
            break
        end = marker.start
    return end


def _joined(pieces: Sequence[str]) -> str:
    """A token between two words leaves a space."""
    parts: list[str] = []
    for piece in filter(None, pieces):
        if parts and piece[0].isalnum() and not parts[-1][-1].isspace():
            parts.append(" ")
        parts.append(piece)
    return "".join(parts)


def _labelled_turns(draft: Draft, speaker: str, artefacts: Collection[Artefact]) -> None:
    """Remove further turns of a plain-text template, such as ``### Human:``.

    Only the first label decides. If the text starts with it, or a colon introduces it, it is part of a transcript.
    """
    text = draft.text
    if not TURN_LABEL.search(text):
        return
    verbatim = Verbatim(text)
    label = next((each for each in TURN_LABEL.finditer(text) if each.start() not in verbatim), None)
    if label is None:
        return
    before = text[: label.start()]
    if not _OWN_LINE.search(before[-80:]) or before.rstrip(" \t\r\n*")[-1:] in ":：":
        return
    if not label[0].startswith("#") and speaker != "assistant":
        return  # in a group, it is another participant's line
    continued = _ANSWER_LABEL.search(text, label.end()) or _OPEN_QUESTION.match(text, label.end())
    artefact = Artefact.USER_TURNS if label[0] == "User:" else None
    if (continued or label[0].endswith(("# Human:", "#Human:"))) and (
        artefact is None or artefact in artefacts
    ):
        draft.cut_end(TURNS, label.start(), artefact)


def _wrappers(draft: Draft, reference: bool) -> None:
    """``<answer>`` without its closing tag is an act token, and stays."""
    text = draft.text
    if "</" not in text and "\\boxed" not in text:
        return
    if answer := _answer_span(text):
        outside = _ANSWER_TAG.sub("", text[: answer[0]] + text[answer[1] :])
        if not (reference and outside.strip()):
            _unwrap(draft, *answer)
    elif whole := _WHOLE_WRAPPER.fullmatch(text):
        _unwrap(draft, *whole.span(2))
    if (box := _BOXED.fullmatch(draft.text)) and _balanced(box[1]):
        words = _LATEX_TEXT.fullmatch(draft.text, *box.span(1))
        _unwrap(draft, *(words if words and _balanced(words[1]) else box).span(1))


def _answer_span(text: str) -> tuple[int, int] | None:
    """The content of the only pair of answer tags, unless the pair is part of a sentence or of other markup."""
    verbatim = Verbatim(text)
    end = len(text.rstrip())
    tags = [tag for tag in _ANSWER_TAG.finditer(text) if tag.start() not in verbatim or tag.end() == end]
    match [tag[1] for tag in tags]:
        case ["/"] if tags[0].end() == end and len(_ANSWER_TAG.findall(text)) == 1:  # opened in the prompt
            return 0, tags[0].start()
        case ["", "/"]:
            before, after = text[: tags[0].start()], text[tags[1].end() :]
            in_markup = before.rstrip().endswith(">") or after.lstrip().startswith("<")
            if _OWN_LINE.search(before[-80:]) and not after.partition("\n")[0].strip() and not in_markup:
                return tags[0].end(), tags[1].start()
    return None


def _balanced(text: str) -> bool:
    depths = list(accumulate((1 if brace == "{" else -1 for brace in re.findall("[{}]", text)), initial=0))
    return min(depths) == depths[-1] == 0


def _unwrap(draft: Draft, start: int, end: int) -> None:
    draft.note(WRAPPER, f"{draft.text[:start]}…{draft.text[end:]}")
    draft.text = draft.text[start:end]


def _subwords(draft: Draft, artefacts: Collection[Artefact]) -> None:
    text = draft.text

    def used(mark: str, pattern: str | re.Pattern[str]) -> bool:
        if mark not in text:
            return False
        verbatim = Verbatim(text)
        return any(piece.end() - 1 not in verbatim for piece in re.finditer(pattern, text))

    if _SENTENCE_PIECE.match(text):
        draft.note(SUBWORDS, "▁")
        draft.text = text.replace(" ", "").replace("▁", " ")
    elif used("@@ ", _BPE_PIECE):
        draft.note(SUBWORDS, "@@")
        draft.text = _BPE_PIECE.sub(r"\1", text)
    elif Artefact.WORD_PIECES in artefacts and used(" ##", _WORD_PIECE):
        draft.note(SUBWORDS, "##", Artefact.WORD_PIECES)
        draft.text = _WORD_PIECE.sub("", text)
    elif (
        Artefact.BYTE_PIECES in artefacts
        and 3 * text.count("Ġ") > text.count(" ")
        and used("Ġ", "Ġ")
        and not _MALTESE.search(text)
    ):
        from tokenizers.decoders import ByteLevel

        draft.note(SUBWORDS, "Ġ", Artefact.BYTE_PIECES)
        draft.text = ByteLevel().decode(text.encode(errors="replace").decode().split())


def _own_name(draft: Draft, speaker: str) -> None:
    draft.text = draft.text.lstrip()
    if draft.text[: len(speaker) + 2].casefold() == f"{speaker}: ":  # whatever characters the name has
        draft.cut_start(SPEAKER, len(speaker) + 1, Artefact.OWN_NAME)
        return
    found = _NAME.match(draft.text)
    if found is None:
        return
    name = plain_label(found["before_colon"] or found["in_brackets"])
    spellings = [speaker, f"speaker {speaker}", speaker.replace("_", " ")]
    if not speaker.startswith(("speaker ", "person ", "user ")):
        spellings.append(speaker.partition(" ")[0])
    if name in spellings:
        draft.cut_start(SPEAKER, found.end(), Artefact.OWN_NAME)
