"""Finding code and quotations: the parts of a text that show something and must be taken as written."""

import re
from bisect import bisect_right

_PAIRS = ("“”", "„“", "„”", "«»", "»«", "‹›", "「」", "『』", "《》")
_QUOTED_WHOLE = {*_PAIRS, '""', "''", "‘’"}
_PAIRED = "|".join(f"{pair[0]}[^{pair}]*+{pair[1]}" for pair in _PAIRS)
_VERBATIM = re.compile(
    rf"""
    (?=[`~<"'‘{"".join(pair[0] for pair in _PAIRS)}]|^[ \t>]) (?:    # only for speed
    # A code fence. One that is not closed runs to the end of the text, as in CommonMark.
      (?: ^[ \t]*+ | (?<!`)(?=`++[\w+\#-]*+[ \t\r]*+\n) ) (?P<fence>`{{3,}}+|~{{3,}}+) [^\n`]*+\n
      .*? (?: ^[ \t]*+(?P=fence)[`~]*+(?!\w) | (?<![`~])(?P=fence)(?=[\r\n<]) | \Z )
    | ^(?:\ {{4}}|\t)[^\n]*+                                          # indented code
    | ^>\ [^\n]*+                                                     # a block quotation
    | (?<!`)(?P<ticks>`{{1,3}}+)(?!`) (?:(?!(?P=ticks))(?:[^\n]|\n(?!\s*\n)))++ (?P=ticks)(?![A-Za-z]{{2}})
    | <(?P<tag>code|pre)\b (?:(?!<(?P=tag)).)*? </(?P=tag)>
    # A mark that follows a letter or a digit opens nothing: it is an apostrophe or an inch mark.
    | (?<![A-Za-z0-9\\])" [^"]*+ (?:(?<=\\)"[^"]*+)* "(?![A-Za-z0-9])
    | (?<![A-Za-z0-9])' (?:[^'\n]|(?<=[A-Za-z0-9])'(?=[A-Za-z]))*+ (?<!\ )'(?![A-Za-z0-9])
    | ‘ (?:[^‘’]|’(?=[A-Za-z]))*+ ’
    | {_PAIRED} )
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


class Verbatim:
    """The code and the closed quotations of a text. ``position in Verbatim(text)`` tests one character.

    Code is a Markdown fence, an indented line, backticks, or HTML's ``<code>`` and ``<pre>``. A quotation is a
    line that starts with ``>``, or text between straight, curly, angle or CJK quotation marks.
    """

    def __init__(self, text: str) -> None:
        bare = text.strip()
        if bare[:1] + bare[-1:] in _QUOTED_WHOLE:
            self.spans = [(0, len(text))]
        else:
            self.spans = [found.span() for found in _VERBATIM.finditer(text)]
        self._edges = [edge for span in self.spans for edge in span]

    def __contains__(self, position: int) -> bool:
        return bisect_right(self._edges, position) % 2 == 1
