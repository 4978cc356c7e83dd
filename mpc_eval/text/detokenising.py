"""Undoing an earlier tokenisation, if only some of a run's texts are tokenised.

``do n't`` and ``don't`` are the same words. If replies and references all spell them one way, they are scored
unchanged, as in other tools. If they differ, all texts of the run are detokenised.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

from mpc_eval.data.cleaning.pipeline import sampled_rows
from mpc_eval.text.interning import END

_CLITIC = r"(?i:s|m|d|t|ll|re|ve)(?![\w/'’])"  # but not sed 's/a/b/', nor a letter in quotes
# Punctuation outside ASCII, which the standard tokeniser leaves on its word.
_CLOSING, _OPENING = "।॥؟،؛۔։።፣»", "¿¡«"
_ESCAPES = {
    "&apos;": "'",
    "&quot;": '"',
    "&lt;": "<",
    "&gt;": ">",
    "&#91;": "[",
    "&#93;": "]",
    "&#124;": "|",
    "&amp;": "&",
    " @-@ ": "-",
    " @,@ ": ",",
    " @.@ ": ".",
    "``": '"',
    "''": '"',
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
}
_ESCAPES |= {name.lower(): bracket for name, bracket in _ESCAPES.items()}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_ADDED_SPACE = re.compile(
    rf"""[ ](?:
          (?<=\w[ ]) (?= [nN]['’][tT]\b | ['’][ ]?(?:{_CLITIC}|clock\b) )     # do n't, it 's, don 't, it ' s
        | (?<=['’][ ]) (?= {_CLITIC}|clock\b )                                # the second space of it ' s
        | (?<=\b[cdjlmnst]['’][ ]) | (?<=qu['’][ ])                           # l' homme, as Moses has French
        | (?<=\w\ws[ ]) (?=['’][ ]\w[^'’]*+\Z)                                # the kids ' room
        | (?i: (?<=\bcan[ ])(?=not\b) | (?<=\bgot[ ])(?=ta\b)                 # Treebank's fused words
             | (?<=\b(?:gon|wan)[ ])(?=na\b) | (?<=\b(?:gim|lem)[ ])(?=me\b) )
        | (?=[{_CLOSING}]) | (?<=[{_OPENING}][ ])
    )""",
    re.VERBOSE,
)

# Each pattern starts with the character that it is about, which is found fast.
_APART = re.compile(rf"'(?:(?<=\w ') ?{_CLITIC}|(?<=\w [nN]')[tT]\b)")
_ATTACHED = re.compile(rf"'(?<=\w')(?<! [nN]'){_CLITIC}")
_MARK_APART = re.compile(f" [{_CLOSING}]|[{_OPENING}] ")
_ESCAPED = re.compile(rf"&(?:apos;|#(?:91|93|124);|(?<=[ {END}]&)(?:quot|amp); [^{END}]{{0,400}} [.?!]{END})")
_ESCAPED_DASH = re.compile("-(?:(?<= @-)@|LRB-|lrb-) ")
_PLAIN_ENDING = re.compile(rf"{END}(?<=\w[.?!]{END})")
# The minimum share at which a spelling counts. Human typing errors are far below it: 0.1% on IRC.
_STRAY = 0.03
_PAIRS = (("apart", "attached"), ("marks apart", "marks attached"))


def detokenise(text: str) -> str:
    return _ADDED_SPACE.sub("", _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], text))


class Spellings:
    """How the replies and references of a run are spelt, judged from a sample of each block."""

    def __init__(self) -> None:
        self.differ = False
        self._counts: dict[Hashable, Counter[str]] = {}
        self._first_samples: dict[Hashable, str] = {}

    def learn(self, side: Hashable, texts: Sequence[str]) -> None:
        """``side`` identifies one system's replies, or for its references."""
        if self.differ or not texts:
            return
        sample = END.join(["", *texts[:: sampled_rows(len(texts)).step], ""]).replace("’", "'")
        # Most runs have no tokenised text at all, so counting waits for a first trace of it.
        if not self._counts and not _has_traces(sample):
            self._first_samples.setdefault(side, sample)
            return
        for each, joined in (*self._first_samples.items(), (side, sample)):
            self._counts.setdefault(each, Counter()).update(_count(joined))
        self._first_samples.clear()
        found = {spelling for counts in self._counts.values() for spelling in _spellings(counts)}
        self.differ = "escapes" in found or any(found.issuperset(pair) for pair in _PAIRS)


def _has_traces(sample: str) -> bool:
    if _APART.search(sample) or _ESCAPED.search(sample) or _ESCAPED_DASH.search(sample):
        return True
    return not sample.isascii() and any(mark in sample for mark in _CLOSING + _OPENING)


def _count(sample: str) -> dict[str, int]:
    marks = sum(sample.count(mark) for mark in _CLOSING + _OPENING if mark in sample)
    marks_apart = len(_MARK_APART.findall(sample)) if marks else 0
    return {
        "rows": sample.count(END) - 1,
        "apart": len(_APART.findall(sample)),
        "attached": len(_ATTACHED.findall(sample)),
        "plain endings": len(_PLAIN_ENDING.findall(sample)),
        "escapes": len(_ESCAPED.findall(sample)) + len(_ESCAPED_DASH.findall(sample)),
        "marks apart": marks_apart,
        "marks attached": marks - marks_apart,
    }


def _spellings(counts: Counter[str]) -> set[str]:
    found = set()
    for one, other in _PAIRS:
        found |= {name for name in (one, other) if counts[name] > _STRAY * (counts[one] + counts[other])}
    if not counts["apart"] and 2 * counts["plain endings"] > counts["rows"]:
        found.add("attached")
    if counts["escapes"] > _STRAY * counts["rows"] / 3:
        found.add("escapes")
    if counts["marks apart"] + counts["marks attached"] < _STRAY * counts["rows"]:
        found -= {"marks apart", "marks attached"}
    return found
