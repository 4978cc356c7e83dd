"""Opening inputs, compressed or not, and writing outputs atomically."""

import lzma
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from mpc_eval.support.errors import InputError

PathLike = str | os.PathLike[str]

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def uncompressed(path: PathLike) -> Path:
    """The path without its compression suffix."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSORS else path


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for reading bytes, unpacking .gz, .bz2 and .xz. Any failure to read it is an InputError."""
    opener = import_module(_COMPRESSORS.get(Path(path).suffix.lower(), "io")).open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: the compressed file is cut off or damaged ({error})") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error


def read_toml(path: PathLike) -> dict[str, Any]:
    import tomllib

    with open_input(path) as stream:
        try:
            return tomllib.loads(stream.read().decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write bytes to a file that appears, with its folder, only when the block ends without an error."""
    target = Path(path)
    try:
        # A pipe or a device cannot be renamed over, and /dev/stdout may be a log that is being added to.
        if (target.exists() and not target.is_file()) or str(target.parent) in ("/dev", "/dev/fd"):
            with target.open("ab") as stream:
                yield stream
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def append_text(path: PathLike, text: str) -> None:
    """Add to a file that others write to as well, such as a CI job's summary, after an empty line."""
    target = Path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        gap = "\n\n" if target.is_file() and target.stat().st_size else ""
        with target.open("ab") as stream:
            stream.write((gap + text).encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Stop before any work if an output would replace an input or another output."""
    taken = [Path("/dev/stdin" if str(path) == "-" else path) for path in inputs if path]
    for output in (Path(path) for path in outputs if path):
        for other in taken:
            both_exist = output.exists() and other.exists()
            if (
                output.is_file() and output.samefile(other)
                if both_exist
                else output.resolve() == other.resolve()
            ):
                raise InputError(f"{output}: this command already uses that file; choose another output name")
        taken.append(output)
