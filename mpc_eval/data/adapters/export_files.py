"""The files of an export, whether they are named one by one, in a folder or in a zip archive."""

import codecs
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TypeVar

import msgspec

from mpc_eval.data.adapters.registry import ARCHIVES
from mpc_eval.data.formats.json_lines import UNREADABLE, located_loads
from mpc_eval.data.formats.lines import line_blocks
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import open_input, uncompressed

T = TypeVar("T")

MAX_BYTES = 2_000_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
_TEXT_SUFFIXES = (".json", ".jsonl", ".txt")
_DEEPEST = 4
_HEAD = 1 << 16


@dataclass
class ExportFile:
    """One file, which is read only when an adapter asks for it."""

    path: PurePosixPath
    """Without a compression suffix. An archive counts as a folder."""
    label: str
    open: Callable[[], AbstractContextManager[BinaryIO]]
    encoding: str
    named: bool = False
    """Whether the user named this very file, and not the folder or archive that holds it."""
    limit: int = MAX_BYTES

    @cached_property
    def head(self) -> str:
        """The start of the text, by which its producer is recognised. Errors are left to the later reading."""
        with self.open() as stream, suppress(LookupError):
            return stream.read(_HEAD).decode(self.encoding, "ignore").removeprefix("\ufeff")
        return ""

    def text(self) -> str:
        pieces, size = [], 0
        with self.open() as stream:
            for _, piece in line_blocks(stream, self.label, self.encoding, self.limit):
                size += len(piece)
                self._check_size(size)
                pieces.append(piece)
        return "".join(pieces)

    def json(self, kind: type[T]) -> T:
        """The document as a msgspec type, which ignores the keys that an adapter does not need."""
        if codecs.lookup(self.encoding).name == "utf-8":
            content = bytearray()
            with self.open() as stream:
                while block := stream.read(1 << 20):
                    content += block
                    self._check_size(len(content))
            if content.startswith(codecs.BOM_UTF8):
                del content[: len(codecs.BOM_UTF8)]
            with suppress(*UNREADABLE):
                return msgspec.json.decode(content, type=kind, strict=False)
        return self.convert(
            located_loads(self.text(), lambda line: f"{self.label}, line {line}", "export it again"), kind
        )

    def convert(self, value: Any, kind: type[T]) -> T:
        try:
            return msgspec.convert(value, kind, strict=False)
        except UNREADABLE as error:
            raise InputError(f"{self.label}: damaged or edited ({error}); export it again") from None

    def _check_size(self, size: int) -> None:
        if size > self.limit:
            raise InputError(
                f"{self.label}: above the limit of {self.limit:,} bytes; export a shorter period"
            )


def has_keys(head: str, openings: str, *patterns: str) -> bool:
    """Whether JSON starts with one of these brackets and has a key for each pattern, which follows a quote."""
    return head.lstrip().startswith(tuple(openings)) and all(re.search(f'"{each}', head) for each in patterns)


@contextmanager
def export_files(paths: Sequence[tuple[Path, str]], encoding: str) -> Iterator[list[ExportFile]]:
    """The files at these paths, each given with its label. Of folders and archives, only text files are listed."""
    with ExitStack() as archives:
        files = []
        for path, label in paths:
            found = [(each, str(each)) for each in _walk(path)] if path.is_dir() else [(path, label)]
            for each, name in found:
                if each.suffix.lower() in ARCHIVES:
                    files += _members(archives.enter_context(_open_archive(each, name)), each, name, encoding)
                else:
                    files.append(_on_disk(each, name, encoding, named=each == path))
        yield files


def _on_disk(path: Path, label: str, encoding: str, named: bool) -> ExportFile:
    plain = uncompressed(path)
    limit = MAX_BYTES if plain == path else MAX_UNPACKED_BYTES
    return ExportFile(
        PurePosixPath(plain.absolute().as_posix()), label, partial(open_input, path), encoding, named, limit
    )


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        depth = len(Path(folder).relative_to(root).parts)
        folders[:] = sorted(name for name in folders if depth < _DEEPEST and _is_visible(name))
        texts = (name for name in names if uncompressed(name).suffix.lower() in (*_TEXT_SUFFIXES, ".eval"))
        yield from (
            path for name in sorted(filter(_is_visible, texts)) if (path := Path(folder, name)).is_file()
        )


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def zip_module() -> Any:
    """A version of the module that also reads Zstandard, with which Inspect compresses its logs."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile
    return zipfile


@contextmanager
def _reading_archive(label: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        damage = (zip_module().BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)
        if isinstance(error, damage) or type(error).__name__ in ("ZstdError", "LZMAError"):
            raise InputError(
                f"{label}: the archive is cut off, damaged or encrypted, and cannot be read ({error})"
            ) from None
        raise


def _open_archive(path: Path, label: str) -> Any:
    with _reading_archive(label):
        return zip_module().ZipFile(path)


def _members(archive: Any, path: Path, label: str, encoding: str) -> list[ExportFile]:
    @contextmanager
    def opened(member: Any) -> Iterator[BinaryIO]:
        with _reading_archive(label), archive.open(member) as stream:
            yield stream

    # A repeated name replaces the earlier member.
    members = {_member_path(member): member for member in archive.infolist()}
    texts = {
        name: member
        for name, member in sorted(members.items())
        if name.suffix.lower() in _TEXT_SUFFIXES and all(map(_is_visible, name.parts))
    }
    if sum(member.file_size for member in texts.values()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{label}: its text files unpack to over {MAX_UNPACKED_BYTES:,} bytes, the limit; export a shorter period"
        )
    root = PurePosixPath(path.absolute().with_suffix("").as_posix())
    return [
        ExportFile(root / name, f"{label}/{name}", partial(opened, member), encoding)
        for name, member in texts.items()
    ]


def _member_path(member: Any) -> PurePosixPath:
    name = member.filename
    with suppress(UnicodeError):  # Slack writes names in UTF-8 without the flag that says so
        name = name.encode("cp437").decode()
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))
