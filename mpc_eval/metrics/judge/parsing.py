"""Finding the verdict in a judge's answer, and never in what the answer quotes from the conversation."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from mpc_eval.data.cleaning.reasoning import split_reasoning
from mpc_eval.lm.base import Completion

_NEIGHBOURHOOD = 80  # characters in which to look for the word next to a verdict
_TOLERANCE = 0.1  # for probabilities that a server has rounded
_LEADING_MARKS = r"(?:[ \t*_#>`\"'\[({•]|-(?!\d)){0,12}"
_TRAILING_MARKS = r"[ \t*_`\"'\])}]{0,12}"
_LABELS = "score|rating|grade|verdict|winner|choice|answer|result"

_NUMBER = (
    r"(?P<value>(?:(?<![\w-])-)?(?>\d{1,4}(?:[.,]\d{1,4})?))(?![\w%])"
    r"(?:\ ?(?:/|out\ of)\ ?(?P<top>\d{1,4}))?"
    r"(?P<range>\ ?(?:[-–~]|or|to)\ ?\d)?"
)
# "A" is also a word, so only a few words that are typical of verdicts may follow it.
_SIDE = (
    r"(?:(?:reply|response)[ _]?)?(?P<value>(?>[ab]|tie|draw|equal))\b"
    r"(?P<range>\ ?(?:/|or|and|,)\ ?(?:reply\ )?(?:[ab]|tie)\b(?!\ [a-z]))?"
    r"(?(range)|(?=(?!\ ?\w)|\ (?:wins|is\ (?:the\ )?better|because)))"
)


def read_score(
    answer: Completion, low: int, high: int, name: str, shown: Sequence[str]
) -> tuple[float, bool] | None:
    """The score, and whether it is a mean weighted by probabilities. None if the answer has no clear one.

    ``name`` is the criterion's, which judges use as a label, and ``shown`` the texts that the judge saw.
    """
    text, quotable = _final_answer(answer.text, shown), _words(" ".join(shown))
    match = _verdict(text, _NUMBER, name, quotable) or _score_in_prose(text, quotable)
    if match is None or not _is_whole(match, answer) or int(match["top"] or high) != high:
        return None
    score = float(match["value"].replace(",", "."))
    if score < low or score > high:
        return None
    weighted = _weighted(answer, match, low, high)
    return (score, False) if weighted is None else (weighted, True)


def read_choice(answer: Completion, name: str, shown: Sequence[str]) -> str | None:
    """``"a"``, ``"b"`` or ``"tie"``. None if the answer has no clear verdict."""
    match = _verdict(_final_answer(answer.text, shown), _SIDE, name, _words(" ".join(shown)))
    if match is None or not _is_whole(match, answer):
        return None
    value = match["value"].lower()
    return value if value in ("a", "b") else "tie"


def _is_whole(match: re.Match[str], answer: Completion) -> bool:
    """Whether the verdict is definite. A range is not. A truncated answer must have it alone on its first line.

    A later verdict may be a draft, and "Score: 1" at the very end may be the start of "Score: 10".
    """
    if match["range"]:
        return False
    first_line, line_break, _ = match.string.lstrip().partition("\n")
    return not answer.truncated or (bool(line_break) and _words(first_line) == _words(match[0]))


def _final_answer(text: str, shown: Sequence[str]) -> str:
    """Reasoning models try out verdicts while they think. A closing tag that is only quoted is not their end."""
    reasoning, answer, finished = split_reasoning(text)
    closing_tag = re.search(r"[<\[][^<>\[\]]{1,40}[>\]]\Z", reasoning[-50:].rstrip())
    quoted = finished and closing_tag and any(closing_tag[0] in each for each in shown)
    return (text if quoted else answer).rstrip()


@lru_cache(maxsize=64)
def _patterns(value: str, name: str) -> list[re.Pattern[str]]:
    """The forms of a verdict, most reliable first."""
    label = rf"(?:(?:final|overall|my)\ )?(?:{_LABELS})(?:\ ?\([^()\n]{{1,20}}\))?"
    own_label = re.escape(name).replace("_", "[ _]")
    colon = rf"{_TRAILING_MARKS}[:=：]{_LEADING_MARKS}"
    line_end = rf"{_TRAILING_MARKS}(?:\ ?\([^()\n]{{1,40}}\))?\.?[ \t\r]{{0,12}}$"
    start = rf"(?:^|(?<=[.!?,{{]\ )|(?<={{)){_LEADING_MARKS}"
    optional = "?" if name == "overall" else ""
    summary = rf"(?:final|overall)(?:\ (?:{_LABELS})){optional}(?:\ ?\([^()\n]{{1,20}}\))?"
    forms = [
        # Overall score: 4, which scores for single aspects may follow
        rf"{start}{summary}{colon}{value}",
        # Score: 4    **Rating (1-5):** 4/5    {"score": 4}
        rf"{start}{label}{colon}{value}",
        rf"{start}{label}{colon}\s{{1,8}}{_LEADING_MARKS}{value}{line_end}",
        # Coherence: 4    [[4]]    <score>4</score>    [RESULT] 4
        rf"{start}(?:\d\.\ )?{own_label}(?:\ (?:quality|{_LABELS}))?{colon}{value}",
        rf"(?:\[\[|\[RESULT\]:?\ ?\(?|<(?:{_LABELS})>|\\boxed{{)\ ?{value}",
        # A line that is only the value
        rf"^(?:\d\.\ )?{_LEADING_MARKS}(?:(?:response|{_LABELS}){colon})?{value}{line_end}",
    ]
    if value == _NUMBER:
        # 4 - a fitting reply (but not the first point of a list, or of the rubric recited)
        forms.append(rf"\A\s{{0,8}}{_LEADING_MARKS}{value}{_TRAILING_MARKS}[,:(–—-](?!(?s:.*)^\d[.: ])")
    return [re.compile(form, re.IGNORECASE | re.MULTILINE) for form in forms]


def _verdict(text: str, value: str, name: str, quotable: str) -> re.Match[str] | None:
    """The last verdict of the most reliable form that is the judge's own.

    A reply may hold "Score: 5", and so may the judge's own last line. Such a line is skipped if the words
    around it are copied too, or if there is another verdict.
    """
    doubtful = None
    for pattern in _patterns(value, name):
        for match in reversed(list(pattern.finditer(text))):
            if _is_copied(match, quotable):
                continue
            if _words(match[0]) not in quotable:
                return match
            if doubtful is None and _is_unquoted_line(match):
                doubtful = match
    return doubtful


def _words(text: str) -> str:
    """What survives quotation: the words, without case, punctuation and the escapes of the prompt."""
    return " ".join(["", *re.findall(r"[^\W_]+", re.sub(r"\\(?:[nrt]|u\w{4})", " ", text).casefold()), ""])


def _is_copied(match: re.Match[str], quotable: str) -> bool:
    words = _words(match[0]).split()
    before = _words(match.string[max(match.start() - _NEIGHBOURHOOD, 0) : match.start()]).split()
    after = _words(match.string[match.end() : match.end() + _NEIGHBOURHOOD]).split()
    longer = [phrase for phrase in (before[-1:] + words, words + after[:1]) if phrase != words]
    return any(f" {' '.join(phrase)} " in quotable for phrase in longer)


def _is_unquoted_line(match: re.Match[str]) -> bool:
    """Whether it starts a line, or a member of a JSON object, and is not set off as a quotation."""
    if re.match(r'\W*"\w+"\s*:', match[0]):
        return True
    starts_line = match.start() == 0 or match.string[match.start() - 1] == "\n"
    return starts_line and not match[0].lstrip().startswith((">", '"'))


_PROSE = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"\b(?:(?:score|rating)\ (?:of|is|would\ be)|(?:rated?|give|score)\ (?:it|this|the\ \w{1,12})"
        rf"(?:\ reply|\ response)?(?:\ as)?|rated(?:\ as)?|scores)(?:\ an?)?\ {_LEADING_MARKS}{_NUMBER}",
        rf"(?<![\w./])(?=[\d.]{{1,6}}\ ?(?:/|out\ of)\ ?\d){_NUMBER}",
    )
]
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def _score_in_prose(text: str, quotable: str) -> re.Match[str] | None:
    """As in "I would give it a 4". It must be the only such number, and not one that the conversation names."""
    matches = [match for pattern in _PROSE for match in pattern.finditer(text)]
    if len({match["value"] for match in matches}) != 1:
        return None
    value = matches[0]["value"]
    spellings = [value] + [word for number, word in enumerate(_NUMBER_WORDS) if str(number) == value]
    if any(_words(spelling) in quotable for spelling in spellings):
        return None
    return matches[0]


def _weighted(answer: Completion, match: re.Match[str], low: int, high: int) -> float | None:
    """The mean score under the model's probabilities at the score's token (G-Eval, Liu et al. 2023).

    Only for scales of single digits: to many tokenisers, "1" may be the start of "10".
    """
    digit = match["value"]
    if len(digit) != 1 or low < 0 or high > 9:
        return None
    # Counted from the end, since a server may give tokens for reasoning that is not in the text.
    later = match.string[match.end("value") :].count(digit)
    tokens = [token for token in answer.tokens for _ in range(token.token.count(digit))]
    if len(tokens) <= later or _bare(tokens[-1 - later].token) != digit:
        return None
    scores = {str(score): score for score in range(low, high + 1)}
    chances = dict.fromkeys(scores.values(), 0.0)
    for other in tokens[-1 - later].top_logprobs or ():
        if _bare(other.token) in scores and other.logprob is not None:
            chances[scores[_bare(other.token)]] += math.exp(min(other.logprob, 0))
    total = sum(chances.values())
    # The judge decodes greedily, so probabilities that favour another score, or sum to more than 1, are not real.
    if not 0 < total < 1 + _TOLERANCE or chances[int(digit)] < (1 - _TOLERANCE) * max(chances.values()):
        return None
    return sum(score * chance for score, chance in chances.items()) / total


def _bare(token: str) -> str:
    """Servers write a token's leading space as it is, or with their tokeniser's mark for it."""
    return token.strip().lstrip("Ġ▁")
