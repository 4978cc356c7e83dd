"""Recognising the producer of an export, and applying its adapter."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from mpc_eval.data.adapters.chat_log import ChatLog
from mpc_eval.data.adapters.export_files import ExportFile, export_files
from mpc_eval.data.adapters.registry import ARCHIVES, EXPORT_ADAPTERS, adapter, has_ending
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError

_FILES_TRIED = 200


def is_export(folder: Path) -> bool:
    with suppress(InputError), export_files([(folder, str(folder))], "utf-8") as files:
        return _producer(files) is not None
    return True  # a file in it cannot be read, which the reading will report


def export_tables(paths: Sequence[tuple[Path, str]], label: str, wanted: Wanted) -> list[Table]:
    """The tables of the export at these labelled paths. There are none if it is an ordinary file of rows."""
    is_packed = any(path.is_dir() or path.suffix.lower() in ARCHIVES for path, _ in paths)
    if not is_packed and (wanted.input_format or wanted.rows or wanted.requested.get("prediction")):
        return []
    if wanted.input_format == "excel":
        return []
    with export_files(paths, wanted.encoding) as files:
        found = _producer(files)
        if found is None:
            if is_packed:
                raise InputError(
                    f"{label}: holds no chat export or Inspect log; unpack it and pass one of its files"
                )
            return []
        module, candidates = found
        recognised = [file for file in candidates if module.recognises(file.head)]
        own = {file.path for file in recognised}
        others = [file for file in files if file.path not in own]
        for file in others:
            if file.named and file.head.strip() != "[]":
                raise InputError(
                    f"{file.label}: not {module.NAME}, as the other files are; score it separately"
                )
        _refuse_other_producers(others, module, label)
        tables = list(module.read(recognised, files, ChatLog(label, wanted)))
    if wanted.side == "reference" and "turns" in tables[0].names:
        raise InputError(f"{label}: {module.NAME} has no references; score it without --references")
    return [replace(table, file=label).remarking({f"read as {module.NAME}": 1}) for table in tables]


def _refuse_other_producers(files: list[ExportFile], module: ModuleType, label: str) -> None:
    """A folder has many files that are not messages, but a second export in it must not be lost."""
    if (found := _producer(files)) and found[0] is not module:
        raise InputError(f"{label}: holds {module.NAME} and {found[0].NAME}; pass only one of them")


def _has_predictions(head: str) -> bool:
    """Our own records may have any other keys, including those of an export."""
    return '"prediction":' in head[:1000]


def _producer(files: list[ExportFile]) -> tuple[ModuleType, list[ExportFile]] | None:
    """The adapter, and the files whose names fit it."""
    for name, endings in EXPORT_ADAPTERS.items():
        candidates = [file for file in files if has_ending(file.path.name, endings)]
        heads = (file.head for file in candidates[:_FILES_TRIED])
        if any(not _has_predictions(head) and adapter(name).recognises(head) for head in heads):
            return adapter(name), candidates
    return None
