"""Recording how a result was made: the equivalent command line, and the name and hash of each input file.

Results are shared and committed, so the record holds no absolute path, no credential and no text of the data.
"""

import hashlib
import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mpc_eval.api.results import Result
from mpc_eval.data.sources import Source
from mpc_eval.options import COMPARE_OPTIONS, GATE_OPTIONS, flag_names
from mpc_eval.result import InputFile, Provenance
from mpc_eval.support.names import listed

_OPTIONS = COMPARE_OPTIONS | GATE_OPTIONS
_LARGE_FILE_BYTES = 1 << 19
_READ_BYTES = 1 << 24  # the thread waits for the interpreter lock after each read, so reads are few


def recorder(
    command: str, sources: Sequence[Source], options: Mapping[str, Any], **other_sources: Sequence[Source]
) -> Callable[[Result], Result]:
    """Return a function that adds the record to a result. Until it is called, large files are hashed in a thread.

    ``other_sources`` are those that an option names, such as ``references``.
    """
    everything = [*sources, *(source for own in other_sources.values() for source in own)]
    names = _file_names([path for source in everything for path in source.paths])
    words = ["mpc-eval", command, *_source_words(sources, names)]
    for option, own in other_sources.items():
        for word in _source_words(own, names):
            words += [f"--{option}", word]
    for option in _OPTIONS:
        if option in options and option not in other_sources:
            words += _option_words(option, options[option])
    pool = ThreadPoolExecutor(1)
    started = {path: pool.submit(_sha256, path) for path in names if _is_large_file(path)}
    pool.shutdown(wait=False)

    def recorded(result: Result) -> Result:
        hashes = (started[path].result() if path in started else _sha256(path) for path in names)
        result.provenance = Provenance(shlex.join(words), list(map(InputFile, names.values(), hashes)))
        for path in filter(Path.is_absolute, names):
            result.warnings = [warning.replace(str(path), names[path]) for warning in result.warnings]
        return result

    return recorded


def _is_large_file(path: Path) -> bool:
    """On macOS, all readers of ``/dev/stdin`` share one position in the file, so they must not overlap."""
    try:
        return not path.is_relative_to("/dev") and path.is_file() and path.stat().st_size >= _LARGE_FILE_BYTES
    except OSError:  # the reader reports it
        return False


def _file_names(paths: Sequence[Path]) -> dict[Path, str]:
    """An absolute path is reduced to the file's name, with its folder's name if another input has that name too."""
    counts = Counter(path.name for path in set(paths))
    return {
        path: Path(*path.parts[-2 if counts[path.name] > 1 else -1 :]).as_posix()
        if path.is_absolute()
        else path.as_posix()
        for path in paths
    }


def _source_words(sources: Iterable[Source], names: Mapping[Path, str]) -> Iterator[str]:
    for source in sources:
        prefix = f"{source.name}=" if source.named or len(source.paths) > 1 else ""
        yield from [prefix + names[path] for path in source.paths] or [f"<{source.name}>"]


def _option_words(name: str, value: Any) -> list[str]:
    flag = flag_names(_OPTIONS[name])[-1]
    if name == "tests":
        return [f"--{test}" for test in listed(value)]
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, Mapping):
        items = [f"{key}={_shareable(item)}" for key, item in value.items()]
    elif isinstance(value, Iterable) and not isinstance(value, str):
        items = list(map(_shareable, value))
    else:
        items = [_shareable(value)]
    return [word for item in items for word in (flag, item)]


def _shareable(value: Any) -> str:
    """A URL without its credentials, a path without its absolute folder, or the name of a Python object."""
    if not isinstance(value, str | os.PathLike | int | float):
        return f"<{getattr(value, 'name', None) or getattr(value, '__name__', type(value).__name__)}>"
    text = str(value)
    if "://" in text:
        url = urlsplit(text)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    path = Path(text.removeprefix("hf:"))
    return text.replace(str(path), path.name) if path.anchor else text


def _sha256(path: Path) -> str | None:
    """A folder's hash covers its files in order of name. A pipe cannot be read again, so it has no hash."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [file for file in files if file.is_file()]
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while data := stream.read(_READ_BYTES):
                digest.update(data)
    return digest.hexdigest() if files else None
