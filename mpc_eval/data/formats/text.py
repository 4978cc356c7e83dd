"""Line-aligned text: one reply on each line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from mpc_eval.data.formats.lines import Lines
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import names_side
from mpc_eval.data.table import BLOCK_ROWS, Table, numbered
from mpc_eval.support.errors import InputError, excerpt

_HEAD_CHARACTERS = 100_000
_LABEL = re.compile(r"[\W_]{0,5}([^\W\d_][\w ]{0,24}?)[ _-]{0,9}\d{0,9}(?:\]|\*{0,2} {0,9}[:：\t])")
# A label of a log starts a line of every block. A name or a "Note:" in real replies is far rarer.
_LONGEST_BLOCK = 15
_PRINTED_LIST = re.compile(r"""\[(['"].*['"])?\]""")


def text_tables(blocks: Iterable[Lines], name: str, side: str) -> Iterator[Table]:
    """One row for each line, including empty lines."""
    blank = range(1, 1)
    for first, text in blocks:
        end = first + text.count("\n", 0, -1) + 1
        if text.isspace():
            blank = range(blank.start, end)
            continue
        yield from blank_tables(name, side, blank)
        lines = text.replace("\r\n", "\n").split("\n")
        while not lines[-1].strip():
            lines.pop()
        blank = range(first + len(lines), end)
        yield Table.of_columns({side: lines}, numbered(name, "line", range(first, blank.start)))
    for table in blank_tables(name, side, blank):
        yield replace(table, padding=True)


def are_printed_lists(text: str) -> bool:
    """Whether each line is a list of texts as Python prints it, which JSON cannot read."""
    if not text.lstrip().startswith("[") or not re.search(r"(?m)^\['", text):
        return False
    return all(map(_PRINTED_LIST.fullmatch, filter(None, map(str.strip, text.split("\n")))))


def list_tables(blocks: Iterable[Lines], name: str, side: str) -> Iterator[Table]:
    """Each line is read as a spreadsheet's cell that holds a list."""
    filled = ((first, re.sub(r"(?m)^\[\](?=\r?$)", "['']", text)) for first, text in blocks)
    return (replace(table, cells=True) for table in text_tables(filled, name, side))


def blank_tables(name: str, column: str, lines: range) -> Iterator[Table]:
    for start in range(0, len(lines), BLOCK_ROWS):
        some = lines[start : start + BLOCK_ROWS]
        yield Table.of_columns({column: [""] * len(some)}, numbered(name, "line", some))


def refuse_other_layouts(text: str, name: str, wanted: Wanted) -> None:
    """A log or a table without a header would be scored line by line, labels and references included."""
    lines = [line.strip() for line in text[:_HEAD_CHARACTERS].split("\n")]
    if len(text) > _HEAD_CHARACTERS:
        lines.pop()
    lines = list(filter(None, lines))
    otherwise = "; if each line is one reply, pass --input-format text" if wanted.side == "prediction" else ""
    if lines and lines[0].lower() in (wanted.side, f"{wanted.side}s"):
        raise InputError(
            f"{name}, line 1: {lines[0]!r} is a header; delete it, or end the name with .csv{otherwise}"
        )
    counts = Counter(match[1] for match in map(_LABEL.match, lines) if match)
    labels = [label for label, count in counts.items() if count >= max(2, len(lines) / _LONGEST_BLOCK)]
    if len(labels) > 1 and any(
        names_side(label, side) for label in labels for side in ("prediction", "reference")
    ):
        raise InputError(
            f"{name}: a log, whose lines start with {', '.join(map(excerpt, labels))}; "
            f'write one {{"prediction": ..., "reference": ...}} on each line{otherwise}'
        )
    tabs = {line.count("\t") for line in lines}
    if len(lines) > 1 and len(tabs) == 1 and 0 not in tabs:
        raise InputError(
            f"{name}: every line has {tabs.pop() + 1} cells between tabs; end its name with .tsv, and give it a "
            f"header row that names the {wanted.side}{otherwise}"
        )
