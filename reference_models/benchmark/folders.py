"""The files of a run: ``DIR/SYSTEM/TASK.jsonl``, and beside each a record of how it was made."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from mpc_eval import InputError
from mpc_eval.support.files import atomic_write, open_input
from reference_models.benchmark.tasks import TASKS
from reference_models.corpora.storage import decode_json, placed_lines
from reference_models.rows import Row

FORMAT_VERSION = 2


class RunRecord(msgspec.Struct):
    """The content of ``TASK.jsonl.settings``. Format 1 has only the first four fields."""

    model: str
    """A hash of the model's identity, its generation settings and all its prompts."""
    corpus: str
    """A hash of the corpus."""
    split: str
    decoding: dict[str, Any]
    """The generation settings that were used."""
    format_version: int = FORMAT_VERSION
    identity: str = ""
    """The model's name with its revision and precision, or with its server's address."""
    served_model: str | None = None
    """The name that the server gave in its responses."""
    refused_settings: list[str] = []
    """The generation settings that the server refused, so that its own defaults applied."""
    options: dict[str, Any] = {}
    """The options that determined the examples and the prompts."""
    command: str = ""
    release: str = ""


def folder_name(name: str) -> str:
    """A name that is safe as a folder on any system, and in any table."""
    return re.sub(r"[^\w.+@-]+", "-", name.replace("'", "")).strip(".-")


def task_file(folder: Path, task: str, seed: int) -> Path:
    """``folder`` is the system's folder for seed 0. The other seeds have their own folders beside it."""
    return (folder.with_name(f"{folder.name}-seed{seed}") if seed else folder) / f"{task}.jsonl"


def record_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.settings")


def is_run_folder(folder: Path) -> bool:
    return any(record_path(task_file(folder, task, 0)).is_file() for task in TASKS)


def read_record(path: Path) -> RunRecord | None:
    """None if the file is missing or damaged."""
    try:
        record = msgspec.json.decode(path.read_bytes(), type=RunRecord)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None
    if record.format_version > FORMAT_VERSION:
        raise InputError(f"{path}: has format version {record.format_version}; upgrade mpc-eval")
    return record


def write_rows(path: Path, rows: Sequence[Row], record: RunRecord | None = None) -> None:
    """The old record is removed first, so that an interruption never leaves it beside the new rows."""
    record_path(path).unlink(missing_ok=True)
    with atomic_write(path) as stream:
        stream.write(msgspec.json.Encoder().encode_lines(rows))
    if record:
        with atomic_write(record_path(path)) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_rows(path: Path) -> list[Row]:
    with open_input(path) as stream:
        return [decode_json(line, Row, place) for place, line in placed_lines(stream, path)]


def has_examples(path: Path, records: Sequence[Row]) -> bool:
    """Whether a file holds exactly these examples. A field that an earlier release did not write is ignored."""
    rows = read_rows(path)
    expected = msgspec.json.decode(msgspec.json.encode(records))
    return len(rows) == len(expected) and all(
        "id" in row and all(row.get(field, value) == value for field, value in record.items())
        for row, record in zip(rows, expected, strict=True)
    )
