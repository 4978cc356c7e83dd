"""The results of models, kept in one SQLite file so that no input is computed or paid for twice."""

import hashlib
import json
import sqlite3
import stat
import threading
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

import msgspec

from mpc_eval.support.downloads import cache_dir
from mpc_eval.support.progress import progress_bar

FILE_NAME = "learned-1.sqlite"

_KEYS_PER_QUERY = 500
_LOCK_SECONDS = 30
_OWNER_ONLY, _USUAL_MODE = 0o600, 0o644
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")  # the last: tables that are not ours

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")


class Cache(Generic[Item, Value]):
    """The stored values for one ``scope``, by input. Threads and processes may share it.

    ``scope`` is everything besides the input that decides a value: the model, its revision, the prompt. An input is
    a text, a number or a tuple of those, and is stored only as a hash. ``kind`` is the values' type, such as
    ``float``, ``bytes``, ``list[float]`` or a ``msgspec.Struct``.

    The cache never stops a run. A damaged file is rebuilt. If the file cannot be used at all, nothing is
    kept, and ``warning`` says why.
    """

    def __init__(self, kind: type[Value], *scope: object) -> None:
        self.warning: str | None = None
        self.path = cache_dir() / FILE_NAME
        self._scope = json.dumps(scope, sort_keys=True).encode()
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def get(self, items: Iterable[Item]) -> dict[Item, Value]:
        """The stored values of those items that have one."""
        by_key = {self._key(item): item for item in items}
        keys = list(by_key)
        found = {}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, value, checksum FROM answers WHERE key IN ({','.join('?' * len(some))})"
            for key, value, checksum in self._execute(query, [some]):
                # SQLite notices damage to its own structure, but not to the values in it.
                if isinstance(value, bytes) and key in by_key and zlib.crc32(key + value) == checksum:
                    with suppress(msgspec.DecodeError):
                        found[by_key[key]] = self._decoder.decode(value)
        return found

    def put(self, values: Mapping[Item, Value]) -> None:
        """Store the values, and commit them."""
        packed = [(self._key(item), msgspec.msgpack.encode(value)) for item, value in values.items()]
        rows = [(key, value, zlib.crc32(key + value)) for key, value in packed]
        self._execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)

    def split(self, items: Iterable[Item]) -> tuple[dict[Item, Value], list[Item]]:
        """The stored values, and the other items without repeats."""
        distinct = list(dict.fromkeys(items))
        found = self.get(distinct)
        return found, [item for item in distinct if item not in found]

    def fill(
        self,
        items: Sequence[Item],
        compute: Callable[[list[Item]], Iterable[Value]],
        batches: Callable[[list[Item]], Iterable[list[Item]]],
        description: str,
    ) -> list[Value]:
        """A value for each item: drop repeats, look up, compute the misses in batches, and commit each batch.

        ``batches`` groups the misses, in any order, and ``compute`` gives a value for each item of one group.
        Neither is called when nothing is missing, so they are the place to load a model.
        """
        found, missing = self.split(items)
        if missing:
            with progress_bar(description, len(missing)) as advance:
                for batch in batches(missing):
                    computed = dict(zip(batch, compute(batch), strict=True))
                    self.put(computed)
                    found.update(computed)
                    advance(len(batch))
        return [found[item] for item in items]

    def _key(self, item: Item) -> bytes:
        return hashlib.sha256(self._scope + json.dumps(item).encode()).digest()[:16]

    def _execute(self, statement: str, parameters: Sequence[Sequence[object]]) -> list[Any]:
        """Run a statement once for each set of parameters, in one transaction."""
        with self._lock:
            try:
                try:
                    return self._transact(statement, parameters)
                except sqlite3.DatabaseError as error:
                    if not getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                        raise
                    self._disconnect()
                    for suffix in ("", "-wal", "-shm"):
                        self.path.with_name(FILE_NAME + suffix).unlink(missing_ok=True)
                    return self._transact(statement, parameters)
            except (sqlite3.Error, OSError) as error:
                self.warning = (
                    f"the cache {self.path} cannot be used ({error}), so a later run will repeat this work. "
                    "Set MPC_EVAL_CACHE to a folder that you can write to"
                )
                return []

    def _transact(self, statement: str, parameters: Sequence[Sequence[object]]) -> list[Any]:
        if self._connection is None:
            self._connection = self._connect()
        with self._connection as connection:
            return [row for each in parameters for row in connection.execute(statement, each)]

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # A judge's answers quote conversations. SQLite gives its other files the permissions of this one.
        if not self.path.exists():
            self.path.touch(_OWNER_ONLY)
        elif stat.S_IMODE(self.path.stat().st_mode) == _USUAL_MODE:  # so it is not shared on purpose
            with suppress(PermissionError):
                self.path.chmod(_OWNER_ONLY)
        connection = sqlite3.connect(self.path, timeout=_LOCK_SECONDS, check_same_thread=False)
        try:
            # A write-ahead log makes commits cheap. Asking for one fails while another process is asking.
            with suppress(sqlite3.OperationalError):
                connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
