"""``human sample``."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mpc_eval.data.conversation import Turn
from mpc_eval.data.row import parent
from mpc_eval.evaluation.align import pair_systems
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.ratings import key as keys
from mpc_eval.evaluation.ratings.key import Line, SheetKey, Shown, plain_heading
from mpc_eval.evaluation.row_lookup import Exchange, clip, exchanges
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.options import Options
from mpc_eval.support.arrays import Ints
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import PathLike, atomic_write, refuse_overwrite
from mpc_eval.support.names import Names, listed
from mpc_eval.support.spreadsheets import csv_text

MAX_LINES = 100_000
_CELL_LENGTH = 30_000  # Excel's cells end at 32,767 characters
_CONSONANTS = "bcdfghjkmnpqrstvwxz"  # no spreadsheet takes a code of these for a number or a date
_TAKEN = (
    "item",
    "rater",
    "context",
    "speaker",
    "addressee",
    "persona",
    "reference",
    "reply",
    "replya",
    "replyb",
)

Arrangement = list[tuple[int, tuple[int, ...]]]
"""For each line of the sheet, the sampled row and the systems whose replies it shows."""


@dataclass(frozen=True)
class Sheet:
    """What ``human_sample`` wrote."""

    path: Path
    key: Path
    lines: int
    warnings: list[str]


def human_sample(
    *sources: Any,
    output: PathLike = "sheet.csv",
    key: PathLike | None = None,
    n: int = 200,
    criteria: Names = "overall",
    scale: str | tuple[int, int] | None = None,
    seed: int = 0,
    show_reference: bool = False,
    common_rows: bool = False,
    **options: Any,
) -> Sheet:
    """Write a blind, shuffled sheet about ``n`` rows, and its key (by default ``NAME.key.json`` beside it).

    Raters choose between the first system's reply and each other system's, or with ``scale`` (``"1-5"`` or
    ``(1, 5)``) rate each reply. Sources and the options for reading them are as for ``compare``.
    """
    names, ends, sheet = _criteria(criteria), _scale(scale), Path(output)
    if n < 1 or seed < 0:
        raise InputError("the number of rows must be 1 or more, and the seed 0 or more")
    if sheet.suffix.lower() != ".csv":
        raise InputError(f"{sheet}: a sheet is a CSV file; end its name with .csv")
    key_path = Path(key) if key else sheet.with_suffix(".key.json")
    # The cheapest metric, since only the pairing is needed.
    plan = Plan.of(sources, Options(metrics="empty_rate", **options))
    refuse_overwrite([sheet, key_path], plan.inputs())
    scanned = scan_sources(plan)
    if len(scanned.scans) < 2 and not ends:
        raise InputError(
            "win/tie/lose needs two systems; name another file, or rate on a scale with --scale 1-5"
        )
    paired = pair_systems(scanned, common_rows)  # for one system too: the key needs ids that do not repeat
    scans, warnings = paired.scans, list(paired.notes)
    if paired.by_dialogue and len(scans) > 1:
        raise InputError("whole conversations share no context; draw a sheet for each system, with --scale")
    lines_for_each_row = len(scans) if ends else len(scans) - 1
    if (size := min(n, scans[0].rows) * lines_for_each_row) > MAX_LINES:
        raise InputError(f"the sheet would have {size:,} lines, above the limit of {MAX_LINES:,}; lower -n")
    generator = np.random.default_rng(seed)
    rows = _draw(scans[0], plan.options.unit, n, generator, warnings)
    found = exchanges(scans, rows)
    arrangement = (_rated_alone if ends else _side_by_side)(len(rows), len(scans), generator)
    made = SheetKey(keys.FORMAT_VERSION, [printable(scan.title) for scan in scans], names, ends, seed, {})
    made.lines = _coded(made, _lines(made, scans, rows, found, arrangement))
    table = _table(made, found, arrangement, show_reference)
    if "context" not in table[0]:
        warnings.append("the rows have no context, so raters will see the replies alone")
    # Without the byte order mark, Excel would not read the file as UTF-8.
    _write_new({key_path: keys.encoded(made), sheet: csv_text(table).encode("utf-8-sig")})
    return Sheet(sheet, key_path, len(made.lines), warnings)


def _criteria(criteria: Names) -> list[str]:
    names = listed(criteria) or ["overall"]
    taken = set(_TAKEN)
    for name in names:
        if not re.fullmatch(r"[^\W\d_][^()]{0,99}", name) or not name.isprintable():
            raise InputError(
                f"the criterion {excerpt(name)} must be a short name without brackets, letter first"
            )
        if plain_heading(name) in taken:
            raise InputError(
                f"the sheet already has a column like {excerpt(name)}; give the criterion another name"
            )
        taken.add(plain_heading(name))
    return names


def _scale(scale: str | tuple[int, int] | None) -> tuple[int, int] | None:
    if scale is None:
        return None
    text = scale if isinstance(scale, str) else "..".join(map(str, scale))
    match = re.fullmatch(r"\s*(-?\d{1,4})\s*(?:[-–:,]|\.\.|to)\s*(-?\d{1,4})\s*", text)
    if not match or not -keys.MAX_SCALE <= int(match[1]) < int(match[2]) <= keys.MAX_SCALE:
        raise InputError(f"the scale {excerpt(scale)} must be two whole numbers, the lower first, as in 1-5")
    return int(match[1]), int(match[2])


def _draw(scan: Scan, unit: str, n: int, generator: np.random.Generator, warnings: list[str]) -> Ints:
    """No dialogue gives a second row before all have given one, since the tests take items as independent.

    ``chances.py`` has each row's chance under this draw, and ``weights.py`` tells it from the even one by the seed.
    """
    if n > scan.rows:
        warnings.append(f"there are only {scan.rows:,} rows, so the sheet has all of them")
    rows, units = generator.permutation(scan.rows), scan.units(unit)
    if units is None:
        return rows[:n]
    rows = rows[np.argsort(units[rows], kind="stable")]
    turn = np.arange(scan.rows) - np.searchsorted(units[rows], units[rows])
    if (dialogues := int((turn == 0).sum())) < min(n, scan.rows):
        warnings.append(
            f"there are only {dialogues:,} dialogues, so some items share one; the tests take items as independent"
        )
    return generator.permutation(rows[np.lexsort((generator.random(scan.rows), turn))[:n]])


def _side_by_side(rows: int, systems: int, generator: np.random.Generator) -> Arrangement:
    """Each system is A on half of its lines, so that a rater's liking for one side cancels."""
    lines: Arrangement = []
    for system in range(1, systems):
        flipped = (generator.permutation(rows) + generator.integers(2)) % 2
        lines += [(row, (system, 0) if flip else (0, system)) for row, flip in enumerate(flipped)]
    return [lines[index] for index in generator.permutation(len(lines))]


def _rated_alone(rows: int, systems: int, generator: np.random.Generator) -> Arrangement:
    """Replies to one context follow each other, so that it is read once."""
    return [(row, (system,)) for row in range(rows) for system in generator.permutation(systems).tolist()]


def _lines(
    key: SheetKey, scans: Sequence[Scan], rows: Ints, found: Sequence[Exchange], arrangement: Arrangement
) -> list[Line]:
    places, ids = [scan.file_positions()[rows].tolist() for scan in scans], scans[0].ids
    return [
        Line(
            sample,
            keys.stored_id(ids[rows[sample]]) if ids else None,
            [
                Shown(key.systems[s], places[s][sample], keys.digest(found[sample].replies[s].text))
                for s in shown
            ],
        )
        for sample, shown in arrangement
    ]


def _coded(key: SheetKey, lines: list[Line]) -> dict[str, Line]:
    """Codes start with a hash of the whole key, so that a sheet is never scored with another sheet's key."""
    hashed = hashlib.sha256(repr((key, lines)).encode()).digest()
    tag = "".join(_CONSONANTS[byte % len(_CONSONANTS)] for byte in hashed[:6])
    return {f"{tag}-{number:0{len(str(len(lines)))}}": line for number, line in enumerate(lines, 1)}


def _context(exchange: Exchange) -> str:
    def spoken(number: int, turn: Turn) -> str:
        link = "" if (index := parent(turn, number - 1)) is None else f" (to {index + 1})"
        who = f"{'' if turn.speaker is None else turn.speaker}{link}".strip()
        if who:
            who += ": "
        return f"[{number}] {who}{turn.text or ''}"

    text = "\n".join(spoken(number, turn) for number, turn in enumerate(exchange.context, 1))
    return text if len(text) <= _CELL_LENGTH else "…" + text[1 - _CELL_LENGTH :]


def _addressee(exchange: Exchange) -> str:
    turn = "" if exchange.answers is None else f"[{exchange.answers + 1}]"
    return f"{exchange.addressee or ''} {turn}".strip()


def _cell(text: str | None) -> str:
    """Spaces around a reply could give its system away, and a spreadsheet would make a date of 1/2."""
    text = clip((text or "").strip(), _CELL_LENGTH)
    return "'" + text if re.fullmatch(r"[$(.]?\d[\d\s.,:/%)eE+-]*", text) else text


def _table(
    key: SheetKey, found: Sequence[Exchange], arrangement: Arrangement, reference: bool
) -> list[list[str]]:
    """Only what all systems share is shown: a predicted act or addressee would tell them apart."""
    about: dict[str, Callable[[Exchange], str | None]] = {
        "context": _context,
        "speaker": lambda row: row.speaker,
        "addressee": _addressee,
        "persona": lambda row: row.persona,
        "reference": lambda row: "\n".join(row.references) if reference else None,
    }
    columns = {name: [_cell(read(row)) for row in found] for name, read in about.items()}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    replies = ["reply"] if key.scale else ["reply A", "reply B"]
    table = [["item", *columns, *replies, *map(key.heading, key.criteria)]]
    for code, (sample, shown) in zip(key.lines, arrangement, strict=True):
        texts = [_cell(found[sample].replies[system].text) or "(empty reply)" for system in shown]
        table.append(
            [code, *(cells[sample] for cells in columns.values()), *texts, *[""] * len(key.criteria)]
        )
    return table


def _write_new(files: dict[Path, bytes]) -> None:
    """An older sheet may hold ratings, and an older key is the only way to read them."""
    for path, content in files.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path}: already exists, and ratings may depend on it; choose another name, or delete it"
            )
    for path, content in files.items():
        with atomic_write(path) as stream:
            stream.write(content)
