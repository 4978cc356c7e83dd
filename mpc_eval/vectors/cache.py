"""A vectors file, converted once to a form that is mapped into memory instead of read.

Layout: the float32 matrix, each word's sorted hash, each hash's row, then a fixed-size footer.
"""

import hashlib
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mpc_eval.support.arrays import Array, Bools, Floats
from mpc_eval.support.downloads import cache_dir
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import atomic_write
from mpc_eval.support.progress import progress_bar
from mpc_eval.text.interning import split_texts
from mpc_eval.vectors.files import read_vectors

_MAGIC = b"mpcvec01"
_FOOTER = struct.Struct("<8s16s16sQQ")  # magic, stamp of the source file, digest of the content, words, width


class FileVectors:
    """The vectors of a GloVe, word2vec or fastText file."""

    def __init__(self, path: Path) -> None:
        status = path.stat()
        probe = _hashes(["a-probe-of-the-word-hash"])[0]
        stamp = _digest(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {probe}".encode())
        cache = cache_dir() / "vectors" / f"{_digest(bytes(path.resolve())).hex()}.f32"
        if cache.is_file() and self._map(cache, stamp):
            return
        try:
            with atomic_write(cache) as stream:
                _convert(path, stream, stamp)
            self._map(cache, stamp)
        except InputError as error:
            if not str(error).startswith(str(cache)):
                raise
            with tempfile.TemporaryFile() as scratch:  # the cache folder is not writable
                _convert(path, scratch, stamp)
                scratch.flush()
                self._map(scratch, stamp)

    def _map(self, cache: Path | BinaryIO, stamp: bytes) -> bool:
        """False if the cache is stale or damaged."""
        try:
            data = np.asarray(np.memmap(cache, np.uint8, "r"))
            magic, source, digest, count, self.dimensions = _FOOTER.unpack(data[-_FOOTER.size :].tobytes())
        except (ValueError, struct.error):
            return False
        edge = -(-count * self.dimensions // 2) * 8
        if (magic, source, len(data)) != (_MAGIC, stamp, edge + 16 * count + _FOOTER.size):
            return False
        self._matrix = data[: 4 * count * self.dimensions].view("<f4").reshape(count, self.dimensions)
        self._hashes, self._rows = data[edge : -_FOOTER.size].view("<u8").reshape(2, count)
        self.fingerprint: str = digest.hex()[:8]
        return True

    def lookup(self, words: Sequence[str]) -> tuple[Floats, Bools]:
        rows = self._find(words)
        unknown = np.flatnonzero(rows < 0)
        # The multilingual Numberbatch has ConceptNet's keys.
        rows[unknown] = self._find([f"/c/en/{words[index]}" for index in unknown.tolist()])
        known = rows >= 0
        matrix = np.zeros((len(words), self.dimensions), np.float32)
        matrix[known] = self._matrix[rows[known]]
        return matrix, known

    def _find(self, keys: Sequence[str]) -> Array:
        """Each key's row, or -1."""
        hashes = _hashes(keys)
        slots = np.minimum(np.searchsorted(self._hashes, hashes), len(self._hashes) - 1)
        return np.where(self._hashes[slots] == hashes, self._rows[slots].astype(np.int64), -1)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _hashes(words: Sequence[str]) -> Array:
    return split_texts(words).text_hashes()


def _convert(path: Path, stream: BinaryIO, stamp: bytes) -> None:
    content, blocks, dimensions = hashlib.sha256(), [], 0
    with progress_bar(f"Converting {path.name} (first use only)", None) as advance:
        for words, matrix in read_vectors(path):
            data, dimensions = matrix.astype("<f4").tobytes(), matrix.shape[1]
            stream.write(data)
            content.update(data)
            blocks.append(_hashes([word.decode(errors="surrogateescape") for word in words]))
            advance(len(words))
    hashes = np.concatenate(blocks).astype("<u8")
    content.update(hashes.tobytes())
    order = np.argsort(hashes, kind="stable")  # of a word listed twice, the first vector is found
    stream.write(bytes(-stream.tell() % 8) + hashes[order].tobytes() + order.astype("<u8").tobytes())
    stream.write(_FOOTER.pack(_MAGIC, stamp, content.digest()[:16], len(hashes), dimensions))
