"""The user's inputs, as named sources that can be read more than once."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from mpc_eval.data.adapters.live import live_records
from mpc_eval.data.adapters.registry import ARCHIVES, RECORD_KEYS, may_be_export
from mpc_eval.data.formats.choosing import SUFFIXES, file_tables
from mpc_eval.data.formats.objects import as_list, is_keyed_by_row, is_pandas, is_table, object_tables
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import names_a_field, names_a_text
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.files import open_input, uncompressed
from mpc_eval.support.names import natural_order, unique_names

_SENTENCE = re.compile(r"\s|\w[.!]$|^[^\W\d_]+\?$|[，。！？]")
_FILE_NAME = re.compile(rf"(?i)({'|'.join(map(re.escape, ['.txt', *SUFFIXES, *ARCHIVES]))})(\.(gz|bz2|xz))?$")


@dataclass
class Source:
    """The shards of one file, or data in memory."""

    name: str
    paths: list[Path] = field(default_factory=list)
    data: Any = None
    named: bool = False
    """Whether the user chose the name."""
    _copies: dict[Path, Any] = field(default_factory=dict, repr=False)

    @property
    def label(self) -> str:
        """The name of the source in messages."""
        return _label(self.paths[0]) if len(self.paths) == 1 else self.name

    def size(self) -> int | None:
        """The number of bytes to read, if it is known in advance."""
        plain = all(path.is_file() and path == uncompressed(path) for path in self.paths)
        return sum(path.stat().st_size for path in self.paths) if self.paths and plain else None

    def tables(self, wanted: Wanted, advance: Callable[[float], None] = lambda _: None) -> Iterator[Table]:
        """``advance`` is called with the size of each block in bytes."""
        wanted = replace(wanted, record_keys=RECORD_KEYS)
        if not self.paths:
            yield from _not_empty(object_tables(self.data, self.name, wanted), self.name)
        elif may_be_export(self.paths) and (exported := self._export_tables(wanted)):
            yield from exported
        else:
            for path in self.paths:
                yield from _not_empty(
                    file_tables(self._seekable(path), _label(path), wanted, advance), _label(path)
                )

    def _export_tables(self, wanted: Wanted) -> list[Table]:
        from mpc_eval.data.adapters.exports import export_tables  # not needed for a plain file of records

        return export_tables(
            [(self._seekable(path), _label(path)) for path in self.paths], self.label, wanted
        )

    def _seekable(self, path: Path) -> Path:
        """A pipe is copied to a temporary file, which is deleted with this object."""
        if _label(path) == str(path) and (path.is_file() or path.is_dir() or not path.exists()):
            return path
        if path not in self._copies:
            self._copies[path] = tempfile.TemporaryDirectory(prefix="mpc-eval-")
            with Path(self._copies[path].name, uncompressed(path).name).open("wb") as copy:
                if str(path) == "-":
                    shutil.copyfileobj(sys.stdin.buffer, copy)
                else:
                    with open_input(path) as stream:
                        shutil.copyfileobj(stream, copy)
        return Path(self._copies[path].name, uncompressed(path).name)


def _label(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _not_empty(tables: Iterator[Table], label: str) -> Iterator[Table]:
    first = next(tables, None)
    if first is None:
        raise InputError(f"{label}: has no rows")
    yield from (replace(table, file=label) for table in chain([first], tables))


def as_sources(arguments: Iterable[Any], default_name: str = "system") -> list[Source]:
    """Each argument is a path, a list of paths, data in memory, or a mapping from names to those."""
    sources = []
    for argument in arguments:
        if isinstance(argument, Source):
            sources.append(argument)
        elif isinstance(argument, Mapping) and not (live_records(argument) or _holds_rows(argument)):
            sources += [_source(value, str(name), named=True) for name, value in argument.items()]
        elif _are_paths(argument):
            sources += [_source(path, default_name) for path in argument]
        else:
            sources.append(_source(argument, default_name))
    if sum(str(path) == "-" for source in sources for path in source.paths) > 1:
        raise InputError("standard input can be read only once")
    _make_names_unique(sources)
    return sources


def _holds_rows(mapping: Mapping[Any, Any]) -> bool:
    """Whether it is one system's columns or rows, and not systems by name."""

    def is_source(value: Any) -> bool:
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            return True
        return is_table(value) or _are_paths(value) or _are_paths([value])

    if is_keyed_by_row(mapping) or _are_texts(mapping.values()):
        return True
    # {"baseline": replies, "candidate": replies} names systems, although "candidate" could be a column.
    known = [str(key) for key, value in mapping.items() if names_a_field(str(key)) and not is_source(value)]
    if not any(map(names_a_text, known)):
        return False
    return len(known) > 1 or len(mapping) == 1 or "prediction" in known


def _are_texts(items: Collection[Any]) -> bool:
    """Whether they are replies: some look like a sentence, and none looks like a file name."""
    if not all(isinstance(item, str) for item in items):
        return False
    if not any(_SENTENCE.search(item) and not re.search(r"[/\\*]", item) for item in items):
        return False
    return not any(_FILE_NAME.search(item) or os.path.exists(item) for item in items)  # noqa: PTH110


def _are_paths(items: Any) -> bool:
    """A list of strings is replies, unless each names a data file that exists."""

    def is_path(item: Any) -> bool:
        if not isinstance(item, str):
            return isinstance(item, os.PathLike)
        return uncompressed(item).suffix.lower() in {".txt", *SUFFIXES, *ARCHIVES} and os.path.isfile(item)  # noqa: PTH113

    return isinstance(items, list | tuple) and bool(items) and all(map(is_path, items))


def _source(value: Any, name: str, named: bool = False) -> Source:
    if isinstance(value, Source):
        return Source(name, value.paths, value.data, named)
    if isinstance(value, str | os.PathLike):
        return Source(name if named else _stem(Path(value)), _files(value), named=named)
    if _are_paths(value):
        return Source(name, [shard for path in value for shard in _files(path)], named=named)
    if records := live_records(value):
        return Source(name, data=records, named=named)
    if is_table(value) or is_pandas(value) or isinstance(value, Mapping):
        return Source(name, data=value, named=named)
    if not isinstance(value, Iterable) or isinstance(value, bytes):
        raise InputError(f"expected a path, records or a table, not {excerpt(value)}")
    return Source(name, data=as_list(value), named=named)


def _files(pattern: str | os.PathLike[str]) -> list[Path]:
    """The folder of an export stays one path, and its adapter chooses the files."""
    if os.path.isdir(pattern) and not Path(pattern, "predictions.jsonl").exists():  # noqa: PTH112
        from mpc_eval.data.adapters.exports import is_export

        if is_export(Path(pattern)):
            return [Path(pattern)]
    return shards(pattern)


def shards(pattern: str | os.PathLike[str]) -> list[Path]:
    """A file, the files that a pattern matches, or a folder's data files, with 2 before 10."""
    path = Path(pattern)
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path's, these functions take any text)
        files = [file for file in path.iterdir() if uncompressed(file).suffix.lower() in SUFFIXES]
        files = [file for file in files if SUFFIXES[uncompressed(file).suffix.lower()] != "excel"] or files
        files = [file for file in files if file.name == "predictions.jsonl"] or files
        if len({re.sub(r"\d+", "0", file.name) for file in files}) != 1:
            raise InputError(
                f"{path}: a folder must hold predictions.jsonl, numbered shards or a chat export; name a file"
            )
    elif str(path) == "-" or os.path.exists(path):  # noqa: PTH110
        return [path]
    elif not (files := [Path(match) for match in glob.glob(str(path))]):  # noqa: PTH207
        raise InputError(f"{path}: no such file")
    return sorted(files, key=lambda file: natural_order(str(file)))


def _stem(path: Path) -> str:
    if str(path) == "-":
        return "stdin"
    if path.is_dir():
        return path.resolve().name
    stem = uncompressed(path).stem
    if path.exists():
        return stem
    before_wildcard = re.sub(r"[-_.]*[*?[].*", "", stem)
    return before_wildcard or path.parent.name or "shards"


def _make_names_unique(sources: Sequence[Source]) -> None:
    """Files with the same name are named after their folders. Names that still collide are numbered."""
    for name in {source.name for source in sources}:
        twins = [source for source in sources if source.name == name and source.paths and not source.named]
        if len(twins) < 2:
            continue
        for level in range(1, 9):
            folders = [source.paths[0].resolve().parts[:-1][-level:] for source in twins]
            if len(set(folders)) == len(twins):
                for source, parts in zip(twins, folders, strict=True):
                    source.name = "/".join(parts)
                break
    for source, name in zip(sources, unique_names(source.name for source in sources), strict=True):
        source.name = name
