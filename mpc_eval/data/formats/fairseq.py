"""The output of ``fairseq-generate`` and ``fairseq-interactive``."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from mpc_eval.data.formats.lines import Lines
from mpc_eval.data.table import BLOCK_ROWS, Order, Table, numbered

# A launcher may start each line with its process: "0: " from srun, "[default0]:" from torchrun.
_PROCESS = r"(?: *[0-9]+: |\[[a-z]*[0-9]+\]: ?)?"
# fairseq escapes a reference's unknown word so that nothing matches it, which a tokeniser would undo.
_ESCAPED_UNKNOWN, _UNMATCHED = "<<unk>>", "UNKNOWNTOKENINREF"
_LINE = re.compile(_PROCESS + r"([STHD])-([0-9]{1,18})(?:\t(.*))?")
_HYPOTHESIS = re.compile(rf"\n{_PROCESS}H-[0-9]+\t-?([0-9]|inf|nan)")
_COLUMNS = {"S": "context", "T": "reference", "H": "prediction", "D": "prediction"}


def is_log(text: str) -> bool:
    """The first sample may follow a long dump of the settings."""
    return bool(_HYPOTHESIS.search(text))


def log_tables(blocks: Iterable[Lines], name: str) -> Iterator[Table]:
    """Samples are written longest first, so all are read and then sorted into the test set's order."""
    samples: list[tuple[int, int, dict[str, str]]] = []
    latest: dict[int, dict[str, str]] = {}
    further = 0
    for first, text in blocks:
        for number, line in enumerate(text.split("\n"), first):
            match = _LINE.fullmatch(line.removesuffix("\r"))
            if match is None:
                continue
            letter, sample, rest = match[1], int(match[2]), match[3] or ""
            if letter == "T":
                rest = rest.replace(_ESCAPED_UNKNOWN, _UNMATCHED)
            # A source or a target that comes again starts another run's sample.
            if sample not in latest or (letter in "ST" and letter in latest[sample]):
                latest[sample] = {}
                samples.append((sample, number, latest[sample]))
            if letter == "H" and letter in latest[sample]:
                further += 1
            latest[sample].setdefault(letter, rest.partition("\t")[2] if letter in "HD" else rest)
    samples.sort(key=lambda each: each[:2])
    remarks = {
        "read as fairseq's output": 1,
        "scoring each sample's best hypothesis, and not the {count} others": further,
    }
    for start in range(0, len(samples), BLOCK_ROWS):
        some = samples[start : start + BLOCK_ROWS]
        rows = [_row(sample, texts) for sample, _, texts in some]
        table = Table.of_rows(rows, numbered(name, "line", [number for _, number, _ in some]))
        yield replace(table, order=Order.NUMBERED, remarks=remarks if start == 0 else {})


def _row(sample: int, texts: dict[str, str]) -> dict[str, int | str]:
    """The detokenised hypothesis, which old versions lack, replaces the plain one."""
    return {"id": sample, **{column: texts[letter] for letter, column in _COLUMNS.items() if letter in texts}}
