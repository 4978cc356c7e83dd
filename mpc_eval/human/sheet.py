"""A sample as a CSV sheet."""

import re
from collections.abc import Callable, Sequence

from mpc_eval.data.conversation import Turn
from mpc_eval.data.row import parent
from mpc_eval.evaluation.ratings.conversations import Transcript
from mpc_eval.evaluation.ratings.key import plain_heading
from mpc_eval.evaluation.row_lookup import Exchange, clip
from mpc_eval.human.sampling import Sample
from mpc_eval.support.errors import InputError
from mpc_eval.support.spreadsheets import csv_text

_CELL_LENGTH = 30_000  # an Excel cell holds at most 32,767 characters


def sheet(sample: Sample, rater: int, show_reference: bool) -> bytes:
    """One rater's sheet. It shows only what all systems share, since a predicted label could reveal a system."""
    key, criteria = sample.key, set(map(plain_heading, sample.key.criteria))
    about: dict[str, Callable[[Exchange], str | None]] = {
        "context": _context,
        "speaker": lambda row: row.speaker,
        "addressed to" if "addressee" in criteria else "addressee": _addressee,
        "speaker's persona" if "persona" in criteria else "persona": lambda row: row.persona,
        "reference": lambda row: "\n".join(row.references) if show_reference else None,
    }
    columns = {name: [_cell(read(row)) for row in sample.contexts] for name, read in about.items()}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    noun = "transcript" if key.of_conversations else "reply"
    rated = [noun] if key.scale else [f"{noun} A", f"{noun} B"]
    table = [["item", *columns, *rated, *map(key.heading, key.criteria)]]
    for item in sample.items_of(rater):
        texts = [_cell(text) or "(empty reply)" for text in (*item.replies, *map(_whole, item.transcripts))]
        blanks = ["n/a" if name in item.not_asked else "" for name in key.criteria]
        table.append([item.code, *(cells[item.row] for cells in columns.values()), *texts, *blanks])
    return csv_text(table).encode("utf-8-sig")  # Excel needs the byte order mark to read UTF-8


def _numbered(turns: Sequence[Turn]) -> list[str]:
    lines = []
    for position, turn in enumerate(turns):
        link = "" if (index := parent(turn, position)) is None else f" (to {index + 1})"
        who = f"{'' if turn.speaker is None else turn.speaker}{link}".strip()
        lines.append(f"[{position + 1}] {who and f'{who}: '}{turn.text or ''}")
    return lines


def _context(exchange: Exchange) -> str:
    text = "\n".join(_numbered(exchange.context))
    return text if len(text) <= _CELL_LENGTH else "…" + text[1 - _CELL_LENGTH :]


def _whole(transcript: Transcript) -> str:
    """It is never truncated, since the rating of a part would not describe the whole conversation."""
    personas = [f"Persona of {name}: {persona}" for name, persona in sorted(transcript.personas.items())]
    turns = zip(_numbered(transcript.turns), transcript.turns, strict=True)
    text = "\n".join(
        [*personas, *(line.strip() + " (context only)" * (not turn.target) for line, turn in turns)]
    )
    if len(text) > _CELL_LENGTH:
        raise InputError(
            f"{transcript.place}: the conversation is too long for a spreadsheet cell; write a page with -o rate.html"
        )
    return text


def _addressee(exchange: Exchange) -> str:
    turn = "" if exchange.answers is None else f"[{exchange.answers + 1}]"
    return f"{exchange.addressee or ''} {turn}".strip()


def _cell(text: str | None) -> str:
    """The apostrophe stops a spreadsheet from reading a text such as 1/2 as a date."""
    text = clip((text or "").strip(), _CELL_LENGTH)
    return "'" + text if re.fullmatch(r"[$(.]?\d[\d\s.,:/%)eE+-]*", text) else text
